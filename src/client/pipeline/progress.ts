/** A micro-batch that a streaming query has completed. */
export interface BatchProgress {
  /** Counts from 0, and continues after a restart from the checkpoint. */
  batchId: number;
  startedAt: Temporal.Instant;
  durationMs: number;
  inputRowCount: number;
  /** Unset if the sink does not count its rows, as for files. */
  outputRowCount: number | undefined;
  /** The rows in the query's state after this micro-batch. */
  stateRowCount: number;
  /** The watermark that this micro-batch used, if the query has one. */
  watermark: Temporal.Instant | undefined;
  /** Spark's whole `StreamingQueryProgress`, with each source's offsets. */
  details: Record<string, unknown>;
}

type ProgressReport = {
  batchId: number;
  timestamp: string;
  batchDuration: number;
  durationMs: { addBatch?: number };
  eventTime?: { watermark?: string };
  sources: { numInputRows: number }[];
  sink: { numOutputRows: number };
  stateOperators: { numRowsTotal: number }[];
};

/** Parses Spark's reports. It omits those of idle triggers, which have the next batch's id. */
export function parseProgressReports(texts: string[]): BatchProgress[] {
  const reports = texts.map((text): ProgressReport => JSON.parse(text));
  return reports.filter(({ durationMs }) => 'addBatch' in durationMs).map(toBatchProgress);
}

function toBatchProgress(report: ProgressReport): BatchProgress {
  const { batchId, sources, sink, stateOperators } = report;
  const watermark = report.eventTime?.watermark;
  return {
    batchId,
    startedAt: Temporal.Instant.from(report.timestamp),
    durationMs: report.batchDuration,
    inputRowCount: sources.reduce((sum, source) => sum + source.numInputRows, 0),
    outputRowCount: sink.numOutputRows < 0 ? undefined : sink.numOutputRows,
    stateRowCount: stateOperators.reduce((sum, operator) => sum + operator.numRowsTotal, 0),
    watermark: watermark === undefined ? undefined : Temporal.Instant.from(watermark),
    details: report,
  };
}
