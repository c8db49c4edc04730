import { destination, type Logger, pino } from 'pino';

/** The worker's own log, on stderr. Writes are synchronous, so a killed process loses no line. */
export const log: Logger = pino({ name: 'tsudf' }, destination({ dest: 2, sync: true }));

export function configureLog(config: { logLevel: string; workerId: string | undefined }): void {
  log.level = config.logLevel;
  log.setBindings({ worker: config.workerId });
}
