// The operator for calls that return one value for each row. The calls form a pipeline, in which
// each appends its result column to the slices of the one before.
import type { CallOptions } from '../../sdk/functions/index.ts';
import { MAX_RESPONSE_BYTES, type Slices } from '../calls/batch.ts';
import type { Call, CallSpec, Operator } from './operator.ts';
import { countRepeatedRows } from './repeated-rows.ts';

export interface RowWiseSpec<C extends Call = Call> extends CallSpec {
  /**
   * Yields the rows of `input` with the call's result appended, in slices whose results have about
   * `maxBytes` at most. If a row fails, the last slice ends before it and has its error.
   */
  appendResults(call: C, input: Slices, maxBytes: number): Slices;
}

export const rowWiseOperator: Operator = {
  name: 'row-wise',
  composition: 'chained',
  async *run({ calls, inputFields }, input) {
    const maxBytes = MAX_RESPONSE_BYTES / calls.length;
    const output = calls.reduce<Slices>(
      (slices, call) =>
        (call.spec as RowWiseSpec).appendResults(call, countRepeatedRows(call, slices), maxBytes),
      input,
    );
    // A memoized call is alone in its stage.
    const isMemoized = (calls[0]!.definition as CallOptions).memoize;
    for await (const { length, columns, lastForInput, error, failedRows } of output) {
      const results = columns
        .slice(inputFields.length)
        .filter((_, i) => calls[i]!.outputFields.length > 0);
      if (length > 0 || lastForInput)
        yield {
          length,
          columns: results,
          lastForInput,
          ...(isMemoized && { failedRows, isAsync: calls[0]!.context.isAsync }),
        };
      if (error) throw error;
    }
  },
};
