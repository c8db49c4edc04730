import { create } from '@bufbuild/protobuf';
import { encodeMetadataBatch } from '../../arrow/index.ts';
import { type TelemetryReport, TelemetryReportSchema } from '../../generated/tsudf/report_pb.ts';
import { log } from '../log.ts';

const LOG_METHODS: Record<string, 'debug' | 'info' | 'warn'> = {
  DEBUG: 'debug',
  INFO: 'info',
  WARNING: 'warn',
};

interface ReportQueue {
  enqueueReport(batch: Uint8Array): void;
}

/** Sends a stream's telemetry to its client, or else writes its log records to the worker's log. */
export class ReportRouter {
  readonly #clientQueue: ReportQueue | undefined;
  /** No batch may precede InitResponse, so the reports until then are buffered and sent in it. */
  #initReports: TelemetryReport[] | undefined = [];

  constructor(clientQueue: ReportQueue | undefined) {
    this.#clientQueue = clientQueue;
  }

  add(report: TelemetryReport): void {
    if (!this.#clientQueue) writeToWorkerLog(report);
    else if (this.#initReports) this.#initReports.push(report);
    else this.#clientQueue.enqueueReport(encodeMetadataBatch({ report }));
  }

  /** Merges the buffered reports for InitResponse. Later reports are sent as batches. */
  takeInitReport(): TelemetryReport | undefined {
    const reports = this.#initReports ?? [];
    this.#initReports = undefined;
    if (reports.length === 0) return undefined;
    return create(TelemetryReportSchema, {
      logs: reports.flatMap(({ logs }) => logs),
      stats: reports.flatMap(({ stats }) => stats),
    });
  }
}

function writeToWorkerLog({ logs }: TelemetryReport): void {
  for (const { udf, level, message, logger, context, exception } of logs) {
    log[LOG_METHODS[level] ?? 'error']({ udf, logger, context, exception }, message);
  }
}
