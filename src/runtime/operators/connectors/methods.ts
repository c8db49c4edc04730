// The methods of sources and sinks that Spark's driver calls, and the values that they exchange.
import { createReader, createWriter } from '../../../converters/index.ts';
import type { Column } from '../../../arrow/index.ts';
import type { ConnectorRun, Definition } from '../../../sdk/functions/index.ts';
import type { FieldSpec, TypeSpec } from '../../../sdk/types/index.ts';
import { decodeConstants, encodeDefaults } from '../../calls/constants.ts';
import type { Call, CallSpec, Operator } from '../operator.ts';

export type ConnectorCall<D extends Definition> = Call<D, ConnectorRun>;

/** The type of an encoded partition descriptor or message. It is NULL if none is declared. */
export const ENCODED_VALUE: TypeSpec = { kind: 'binary', nullable: true };

/** Returns `value` as bytes that only the worker reads. `name` is its path in errors. */
export function encodeValue(
  name: string,
  type: TypeSpec | undefined,
  value: unknown,
): Uint8Array | null {
  return type ? encodeDefaults([{ name, type, default: { value } }]) : null;
}

export function decodeValue(name: string, type: TypeSpec | undefined, bytes: unknown): unknown {
  return type && decodeConstants([{ name, type }], bytes as Uint8Array)[name];
}

/** Returns a function that reads the call's input at `index`, from a batch of one row. */
export function createInputReader(
  { spec }: Pick<Call, 'spec'>,
  columns: readonly Column[],
): (index: number) => unknown {
  return (index) => {
    const { name, type } = spec.args[index]!;
    return createReader(type, columns[index]!, name)(0);
  };
}

export interface Method<D extends Definition> {
  readonly name: string;
  readonly args: readonly FieldSpec[];
  /** The type of the response's only column. Without it, the response is empty. */
  readonly result?: TypeSpec;
  /** Calls the user's method, and returns the value of each row of the response. */
  invoke(call: ConnectorCall<D>, readInput: (index: number) => unknown): Promise<unknown[] | void>;
}

/** The responses do not count as the function's rows in its statistics. */
export function createMethodSpec<D extends Definition>(method: Method<D>): CallSpec {
  const { name, args, result } = method;

  async function callMethod(call: ConnectorCall<D>, inputs: Column[]): Promise<Column[]> {
    const values = await method.invoke(call, createInputReader(call, inputs));
    if (!result) return [];
    const writer = createWriter(result, call.outputFields[0]!.type);
    writer.writeAll(values!);
    return [writer.finish()];
  }

  const operator: Operator<ConnectorCall<D>> = {
    name,
    composition: 'single',
    async *run({ calls }, input) {
      const call = calls[0]!;
      const { context } = call;
      for await (const batch of input) {
        const columns = await context
          .runUserCode(() => callMethod(call, call.args.getColumns(batch)))
          .catch((thrown: unknown) => {
            throw context.recordFailure(thrown, `Function ${context.sqlName}.${name}`);
          });
        yield { length: columns[0]?.length ?? 0, columns, lastForInput: true };
      }
    },
  };
  return { operator, args, results: result ? [result] : [], retainsInput: true };
}
