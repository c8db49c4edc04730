// The harness of scalar and vector functions.
import { CallMode } from '../../generated/tsudf/stream_pb.ts';
import type { ArgumentTypes, Definition, OnError } from '../../sdk/functions/index.ts';
import type { Input, Type } from '../../sdk/types/index.ts';
import { convertArgumentRows, type Row } from '../arguments.ts';
import type { Driver } from '../driver.ts';
import type { ArgumentsOf, Harness } from '../types.ts';

export interface CapturedError {
  name: string;
  message: string;
  code: string | null;
}

export type ResultOf<R extends Type, E extends OnError> =
  | (E extends 'capture' ? { value: Input<R> | null; error: CapturedError | null } : Input<R>)
  | null;

export interface ScalarHarness<A extends ArgumentTypes, Result> extends Harness {
  call(...args: ArgumentsOf<A>): Promise<Result>;
  /** Calls the function on all `rows` in one task. */
  callMany(rows: Iterable<Readonly<ArgumentsOf<A>>>): Promise<Result[]>;
}

/** @internal */
export function createScalarMethods({ args }: Definition, driver: Driver): object {
  const callMany = async (rows: Iterable<Row>): Promise<unknown[]> =>
    driver.collectValues({ mode: CallMode.CALL, rows: convertArgumentRows(args, rows) });
  return { callMany, call: async (...row: Row) => (await callMany([row]))[0] };
}
