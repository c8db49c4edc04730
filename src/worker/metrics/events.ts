// The events that a server process counts. The supervisor keeps the totals, which therefore
// survive the replacement of a process.
import { channel } from 'node:diagnostics_channel';
import type { CallStats } from '../../generated/tsudf/report_pb.ts';
import type { Traffic } from '../../telemetry/index.ts';

export const STREAM_OUTCOMES = [
  'finished',
  'cancelled',
  'user_error',
  'worker_error',
  'protocol_error',
] as const;
export type StreamOutcome = (typeof STREAM_OUTCOMES)[number];

export type MetricEvent =
  | { type: 'stats'; stats: CallStats[] }
  | { type: 'traffic'; traffic: Traffic }
  | { type: 'streamEnded'; outcome: StreamOutcome; durationMs: number }
  | { type: 'threadKilled' }
  | { type: 'processReplaced' };

const MAX_DELAY_MS = 100;

const events = channel('tsudf:metrics');

export function publishMetric(event: MetricEvent): void {
  events.publish(event);
}

/**
 * Calls `listener` with groups of events, because each message to the supervisor adds to the cost
 * of a short stream. Only the periodic events of a stream are delayed, at most until it ends.
 */
export function subscribeToMetrics(listener: (events: MetricEvent[]) => void): void {
  const pending: MetricEvent[] = [];
  const flush = (): void => void (pending.length > 0 && listener(pending.splice(0)));
  const timer = setTimeout(flush, MAX_DELAY_MS).unref();
  events.subscribe((message) => {
    const event = message as MetricEvent;
    pending.push(event);
    if (event.type !== 'stats' && event.type !== 'traffic') flush();
    else if (pending.length === 1) timer.refresh();
  });
}
