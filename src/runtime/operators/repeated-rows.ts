// Estimates how many calls `memoize` would save. It runs only while a query is profiled.
import { hashValue } from '../../arrow/index.ts';
import { runUnprofiled } from '../../telemetry/index.ts';
import { countSkippedRows } from '../calls/arguments.ts';
import type { Slices } from '../calls/batch.ts';
import type { Call } from './operator.ts';

/** Later rows are assumed to repeat as often as these. */
const SAMPLE_ROW_COUNT = 20_000;

/** Passes `input` through, and adds the calls whose arguments repeat to the call's statistics. */
export function countRepeatedRows(call: Call, input: Slices): Slices {
  const { context, definition } = call;
  return context.observer.isProfiled && definition.deterministic ? sampleRows(call, input) : input;
}

async function* sampleRows({ context, args }: Call, input: Slices): Slices {
  const hashes = new Set<number>();
  let sampleCount = 0;
  for await (const slice of input) {
    const skipMask = args.getSkipMask(slice);
    const previousRepeatCount = sampleCount - hashes.size;
    let row = 0;
    const hashRows = (): void => {
      const columns = args.getColumns(slice);
      for (; row < slice.length && sampleCount < SAMPLE_ROW_COUNT; row++) {
        if (skipMask?.[row]) continue;
        hashes.add(columns.reduce((hash, column) => hashValue(column, row, hash), 1));
        sampleCount++;
      }
    };
    if (sampleCount < SAMPLE_ROW_COUNT) runUnprofiled(hashRows);
    const repeatCount = sampleCount - hashes.size;
    const laterCount = slice.length - row - countSkippedRows(skipMask?.subarray(row));
    context.observer.repeatedRowCount +=
      repeatCount - previousRepeatCount + (laterCount * repeatCount) / SAMPLE_ROW_COUNT;
    yield slice;
  }
}
