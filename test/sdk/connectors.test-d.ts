import { expectTypeOf } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';

const table = udf.source({
  options: { url: t.string, size: t.int.default(1), note: t.string.nullable() },
  returns: { id: t.long, title: t.string },
  partition: t.struct({ page: t.int }),
  run: {
    getPartitions: ({ options }) => [{ page: options.size }],
    async *read(partition, { options, columns, filters }) {
      expectTypeOf(partition).toEqualTypeOf<{ page: number }>();
      expectTypeOf(options.note).toEqualTypeOf<string | null>();
      expectTypeOf(columns).toEqualTypeOf<readonly ('id' | 'title')[]>();
      for (const filter of filters)
        if (filter.column === 'id' && filter.operator === '>')
          expectTypeOf(filter.value).toBeBigInt();
      yield { id: 1n, title: options.url };
    },
  },
});
expectTypeOf(await harness(table, { options: { url: '' } }).read()).toEqualTypeOf<
  { id: bigint; title: string }[]
>();

const stream = udf.source({
  returns: { id: t.long },
  offset: t.long,
  partition: t.struct({ start: t.long, end: t.long }),
  run: {
    getInitialOffset: () => 0n,
    getLatestOffset: async ({ start }) => start + 1n,
    getPartitions: ({ start, end }) => [{ start, end }],
    *read({ start }) {
      yield { id: start };
    },
    commit: ({ end }) => expectTypeOf(end).toBeBigInt(),
  },
});
expectTypeOf((await harness(stream).readMicroBatch()).end).toBeBigInt();

udf.source({
  options: { names: t.array(t.string) },
  returns: ({ options }) => Object.fromEntries(options.names.map((name) => [name, t.int])),
  run: { read: (_, { options }) => [{ [options.names[0]!]: 1 }] },
});

// @ts-expect-error A row has the wrong type.
udf.source({ returns: { id: t.int }, run: { read: () => [{ id: 'a' }] } });
// @ts-expect-error A stream needs its offset methods.
udf.source({ returns: { id: t.int }, offset: t.int, run: { read: () => [] } });

const sink = udf.sink({
  input: { id: t.int },
  message: t.string,
  batches: true,
  run: {
    async write(batches, { batchId }) {
      for await (const { id } of batches) expectTypeOf(id).toEqualTypeOf<Int32Array>();
      return `${batchId}`;
    },
    commit: (messages) => expectTypeOf(messages).toEqualTypeOf<string[]>(),
  },
});
expectTypeOf(await harness(sink).write([{ id: 1 }])).toEqualTypeOf<string[]>();

// @ts-expect-error The message has the wrong type.
udf.sink({ input: { id: t.int }, message: t.string, run: { write: async () => 1 } });
