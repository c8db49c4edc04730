// Acts as the host of an execution with one stage of arbitrary calls.
import { randomUUID } from 'node:crypto';
import { create } from '@bufbuild/protobuf';
import { decodeBatch, encodeBatch, encodeSchema } from '../../src/arrow/index.ts';
import { createSharedState } from '../../src/common/index.ts';
import { createRowReader, createRowWriter } from '../../src/converters/index.ts';
import { StageListSchema } from '../../src/generated/tsudf/stream_pb.ts';
import { registerLoadedModule } from '../../src/modules/index.ts';
import { openExecution } from '../../src/runtime/index.ts';
import { observeStream } from '../../src/telemetry/index.ts';

export const fromColumn = (value) => ({ source: { case: 'column', value } });
export const fromLiteral = (value) => ({ source: { case: 'literal', value } });
export const fromCall = (value) => ({ source: { case: 'call', value } });

export const createRange = (count) => Array.from({ length: count }, (_, i) => i);
/** Returns a row of one column for each of `values`. */
export const toRows = (values) => values.map((value) => [value]);

const toFields = (types) =>
  types.map(({ spec }, i) => ({ name: `${i}`, type: { ...spec, nullable: true } }));

/** Each of `rows` is an array with one value for each of `types`. */
export function encodeRows(types, rows, metadata?) {
  const writer = createRowWriter(toFields(types));
  for (const row of rows) writer.write({ ...row });
  return encodeBatch({ length: rows.length, columns: writer.finish(), metadata });
}

/**
 * Each of `calls` is a Call message with its function as `fn`. `input` and `output` are the column
 * types, and `literals` are `[type, value]` pairs. Other options go into the ExecutionRequest.
 */
export async function openStage({
  calls,
  input,
  output,
  literals = [],
  groupColumn,
  frameEndColumn,
  frameSizeColumn,
  ...request
}) {
  const moduleHash = randomUUID();
  using _ = registerLoadedModule(moduleHash, new Map(calls.map(({ fn }, i) => [`f${i}`, fn])));
  const literalTypes = literals.map(([type]) => type);
  const outputFields = toFields(output);
  const stage = {
    calls: calls.map((call, i) => ({ moduleHash, exportName: `f${i}`, sqlName: `f${i}`, ...call })),
    literalSchema: encodeSchema(toFields(literalTypes)),
    literals: encodeRows(literalTypes, [literals.map(([, value]) => value)]),
    groupColumn,
    frameEndColumn,
    frameSizeColumn,
    inputSchema: encodeSchema(toFields(input)),
    outputSchema: encodeSchema(outputFields),
  };
  const reports = [];
  const observer = await observeStream({ post: (report) => reports.push(report) });
  const state = createSharedState();
  const execution = await openExecution(
    { calls: create(StageListSchema, { stages: [stage] }), ...request },
    { signal: new AbortController().signal, state, observer },
  );

  /** Each of `batches` is an array of rows, or an encoded message. */
  async function* streamResponses(batches) {
    async function* encodeInput() {
      for await (const rows of batches) yield Array.isArray(rows) ? encodeRows(input, rows) : rows;
    }
    for await (const message of execution.run(encodeInput())) {
      const { length, columns, metadata } = decodeBatch(message, outputFields);
      const readRow = createRowReader(outputFields, columns);
      const rows = Array.from({ length }, (_, row) => Object.values(readRow(row)));
      yield { rows, metadata, byteCount: message.length };
    }
  }

  async function runToEnd(batches) {
    const responses = [];
    let error;
    try {
      for await (const response of streamResponses(batches)) responses.push(response);
    } catch (thrown) {
      error = thrown;
    }
    observer.end();
    const getStatistic = (sqlName, field) =>
      reports
        .flatMap(({ stats }) => stats)
        .filter(({ udf }) => udf === sqlName)
        .reduce((sum, stats) => sum + Number(stats[field]), 0);
    const logs = reports.flatMap((report) => report.logs);
    return { responses, logs, rows: responses.flatMap(({ rows }) => rows), error, getStatistic };
  }

  return { streamResponses, runToEnd, state };
}

export async function runStage(options, batches) {
  return (await openStage(options)).runToEnd(batches);
}
