// Measures the worker's CPU time per row for `t.fromSchema` and `.withCodec`, against a `t.struct`.
// Each case copies Arrow batches through an identity function, in a process of its own.
import { execFileSync } from 'node:child_process';
import { create } from '@bufbuild/protobuf';
import { z } from 'zod';
import { encodeBatch, encodeSchema } from '../src/arrow/index.ts';
import { createSharedState } from '../src/common/index.ts';
import { createRowWriter } from '../src/converters/index.ts';
import { StageListSchema } from '../src/generated/tsudf/stream_pb.ts';
import { registerLoadedModule } from '../src/modules/index.ts';
import { openExecution } from '../src/runtime/index.ts';
import { t, type Type, udf } from '../src/sdk/index.ts';
import { observeStream } from '../src/telemetry/index.ts';

const BATCH_ROWS = 8192;
const BATCH_COUNT = 20;
const ROUND_COUNT = 9;

const Order = z.object({
  id: z.int32(),
  status: z.enum(['open', 'paid']),
  price: z.number(),
  coupon: z.string().optional(),
  tags: z.array(z.string()),
});
const Payment = z.discriminatedUnion('status', [
  Order.extend({ status: z.literal('open') }),
  Order.extend({ status: z.literal('paid') }),
]);
const orderStruct = t.struct({
  id: t.int,
  status: t.string,
  price: t.double,
  coupon: t.string.nullable(),
  tags: t.array(t.string),
});

function createOrder(id: number): object {
  const coupon = id % 3 ? null : `SAVE${id}`;
  return { id, status: id % 2 ? 'open' : 'paid', price: id / 7, coupon, tags: ['new', `t${id}`] };
}

const createRecord = (id: number): object => ({ a: id, b: 1, [`key${id % 20}`]: 2 });
const boxCodec = {
  decode: (value: object) => ({ value }),
  encode: ({ value }: { value: never }) => value,
};

const cases: Record<string, [type: Type, createValue: (id: number) => object, storedType?: Type]> =
  {
    't.struct': [orderStruct, createOrder],
    'fromSchema, object': [t.fromSchema(Order), createOrder, orderStruct],
    'fromSchema, discriminated union': [t.fromSchema(Payment), createOrder, orderStruct],
    't.struct with a codec': [orderStruct.withCodec(boxCodec as never), createOrder, orderStruct],
    't.map': [t.map(t.string, t.double), createRecord],
    'fromSchema, record': [t.fromSchema(z.record(z.string(), z.number())), createRecord],
  };

/** Returns the CPU nanoseconds per row of the fastest round. */
async function measureCase(name: string): Promise<number> {
  const [type, createValue, storedType = type] = cases[name]!;
  const fields = [{ name: 'value', type: storedType.spec }];
  const writer = createRowWriter(fields);
  for (let id = 0; id < BATCH_ROWS; id++) writer.write({ value: createValue(id) });
  const batch = encodeBatch({ length: BATCH_ROWS, columns: writer.finish() });
  const identity = udf.scalar({ args: [type], returns: type, run: (value) => value });
  using _ = registerLoadedModule(name, new Map([['f', identity]]));
  const inputs = [{ source: { case: 'column' as const, value: 0 } }];
  const stage = {
    calls: [{ moduleHash: name, exportName: 'f', sqlName: 'f', inputs }],
    inputSchema: encodeSchema(fields),
    outputSchema: encodeSchema(fields),
  };
  async function* repeatBatch(): AsyncGenerator<Uint8Array> {
    for (let i = 0; i < BATCH_COUNT; i++) yield batch.slice();
  }
  const durations = [];
  for (let round = 0; round < ROUND_COUNT; round++) {
    const observer = await observeStream({ post() {} });
    const execution = await openExecution(
      { calls: create(StageListSchema, { stages: [stage] }), getBlob: () => batch },
      { signal: new AbortController().signal, state: createSharedState(), observer },
    );
    const start = process.cpuUsage();
    await Array.fromAsync(execution.run(repeatBatch()), ({ length }) => length);
    const { user, system } = process.cpuUsage(start);
    durations.push((1000 * (user + system)) / (BATCH_ROWS * BATCH_COUNT));
    observer.end();
  }
  return Math.min(...durations);
}

const [caseName] = process.argv.slice(2);
if (caseName) console.log(`${caseName}: ${Math.round(await measureCase(caseName))} ns per row`);
else {
  for (const name of Object.keys(cases))
    execFileSync(process.execPath, [import.meta.filename, name], { stdio: 'inherit' });
}
