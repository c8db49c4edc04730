import { describe, expect, test } from 'vitest';
import { t, task, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';

const returns = { id: t.int };
const read = () => [];
const write = async () => {};
const offsets = { getInitialOffset: () => 0, getLatestOffset: () => 0 };

test.for([
  [{ getPartitions: () => [0], read: () => undefined }, 'read must yield its rows'],
  [{ getPartitions: () => [0], read: () => ({ id: 1 }) }, 'read must yield its rows'],
  [{ getPartitions: () => ({ page: 1 }), read }, 'getPartitions must return an array'],
  // The descriptors are invalid, so this error shows that none was converted.
  [{ getPartitions: () => Array.from({ length: 100_001 }), read }, 'more than 100000 partitions'],
])('the invalid result %# of a source names its cause', async ([run, message]) => {
  await using fn = harness(udf.source({ returns, partition: t.int, run }));
  await expect(fn.read()).rejects.toThrow(message);
});

test.for([
  ['source', { returns, run: {} }, 'run needs the method read'],
  ['source', { returns, partition: t.int, run: { read } }, 'getPartitions, since partition is set'],
  ['source', { returns, run: { read, getPartitions: read } }, 'getPartitions needs partition'],
  ['source', { returns, offset: t.int, run: { read } }, 'getInitialOffset, since offset is set'],
  ['source', { returns, run: { read, ...offsets } }, 'getLatestOffset needs offset'],
  [
    'source',
    { returns, offset: t.array(t.variant), run: { read, ...offsets } },
    'cannot have VARIANT',
  ],
  ['source', { returns, options: { Name: t.string }, run: { read } }, 'Name is reserved'],
  ['source', { returns, options: { a: t.int, A: t.int }, run: { read } }, 'used twice'],
  ['source', { returns, options: { a: t.any }, run: { read } }, 'options.a cannot have t.any'],
  ['sink', { input: returns, run: { write, comit: write } }, 'cannot have the method comit'],
  ['sink', { input: returns, modes: ['ignore'], run: { write } }, 'modes must be'],
  ['sink', { input: {}, run: { write } }, 'input needs at least one column'],
  ['sink', { input: returns, message: t.any, run: { write } }, 'message cannot have t.any'],
])('udf.%s rejects declaration %#', ([kind, declaration, message]) => {
  expect(() => udf[kind](declaration)).toThrow(message);
});

describe('a source', () => {
  const items = [[{ id: 0 }, { id: 1 }], [], { id: 2 }];

  test.for([
    function* readSync() {
      yield* items;
    },
    async function* readAsync() {
      yield* items;
    },
    async function readPromise() {
      return items;
    },
  ])('yields rows and arrays of rows in form %#', async (method) => {
    await using fn = harness(udf.source({ returns, run: { read: method } }));
    expect(await fn.read()).toEqual([{ id: 0 }, { id: 1 }, { id: 2 }]);
  });

  test('passes descriptors, hints and options in their declared types', async () => {
    const contexts = [];
    const source = udf.source({
      options: { size: t.long.default(5), note: t.string.nullable() },
      returns: { day: t.date, task: t.int },
      partition: t.struct({ day: t.date }),
      run: {
        getPartitions: () =>
          ['2027-01-08', '2027-01-09'].map((text) => ({ day: Temporal.PlainDate.from(text) })),
        read({ day }, context) {
          contexts.push(context);
          return [{ day, task: task().partition }];
        },
      },
    });
    await using fn = harness(source);
    const filters = [{ column: 'task', operator: 'in', value: [0, 1] }];
    const rows = await fn.read({ filters });
    expect(rows.map(({ day, task }) => `${day} ${task}`)).toEqual(['2027-01-08 0', '2027-01-09 1']);
    expect(contexts[0]).toEqual({
      options: { size: 5n, note: null },
      columns: ['day', 'task'],
      filters,
    });
    expect((await fn.getPartitions()).map(({ day }) => day.day)).toEqual([8, 9]);
  });

  test('a column that is not read is neither converted nor taken for a misspelling', async () => {
    const rows = [{ names: 1 }, { name: 'a' }, { Name: 'b' }];
    const columns = { names: t.string, name: t.string.nullable() };
    await using fn = harness(udf.source({ returns: columns, run: { read: () => rows } }));
    await expect(fn.read({ columns: ['name'] })).rejects.toThrow('it has the key Name');
    rows.pop();
    expect(await fn.read({ columns: ['name'] })).toEqual([{ name: null }, { name: 'a' }]);
  });

  test('a limit closes a generator', async () => {
    let isClosed = false;
    function* readForever() {
      try {
        for (;;) yield [{ id: 1 }, { id: 2 }];
      } finally {
        isClosed = true;
      }
    }
    await using fn = harness(udf.source({ returns, run: { read: readForever } }));
    expect(await fn.read({ limit: 3 })).toEqual([{ id: 1 }, { id: 2 }, { id: 1 }]);
    expect(isClosed).toBe(true);
  });

  test('setup runs once, computed columns see the options, and defer runs at disposal', async () => {
    const events = [];
    const source = udf.source({
      options: { column: t.string },
      returns: async ({ options }) => ({ [options.column]: t.int }),
      setup({ options, defer }) {
        events.push('setup');
        defer(() => events.push('defer'));
        return { read: () => [{ [options.column]: 1 }] };
      },
    });
    {
      await using fn = harness(source, { options: { column: 'x' } });
      expect([await fn.read(), await fn.read()]).toEqual([[{ x: 1 }], [{ x: 1 }]]);
    }
    expect(events).toEqual(['setup', 'defer']);
  });

  test.for([
    [{ setup: () => ({ reed: read }) }, /setup must return the value of run.*reed/],
    [
      { partition: t.int, run: { read, getPartitions: () => 4 } },
      /f\.getPartitions failed.*an array/,
    ],
    [{ partition: t.int, run: { read, getPartitions: () => ['a'] } }, /Cannot store 'a' as INT/],
  ])('fails with a clear error in case %#', async ([declaration, message]) => {
    await using fn = harness(udf.source({ returns, ...declaration }));
    await expect(fn.read()).rejects.toThrow(message);
  });

  test('a stream commits each micro-batch, and resumes from an offset', async () => {
    const committed = [];
    const source = udf.source({
      returns,
      offset: t.map(t.string, t.int),
      run: {
        getInitialOffset: () => ({ a: 0 }),
        getLatestOffset: () => ({ a: 2 }),
        read: (_, { start }) => [{ id: start.get('a') }],
        commit: ({ end }) => committed.push(end.get('a')),
      },
    });
    await using fn = harness(source);
    expect((await fn.readMicroBatch()).rows).toEqual([{ id: 0 }]);
    expect((await fn.readMicroBatch()).rows).toEqual([]);
    expect((await fn.readMicroBatch({ start: { a: 1 } })).rows).toEqual([{ id: 1 }]);
    expect(committed).toEqual([2, 2]);
  });
});

describe('a sink', () => {
  function createSink(events, declaration = {}) {
    return udf.sink({
      input: returns,
      message: t.array(t.int),
      run: {
        write: (rows) => Array.fromAsync(rows, ({ id }) => id),
        commit: (messages, { batchId, mode }) => events.push(['commit', messages, batchId, mode]),
        abort: (messages) => events.push(['abort', messages]),
      },
      ...declaration,
    });
  }

  test('commits the messages of all partitions, across batches', async () => {
    const events = [];
    await using fn = harness(createSink(events), { batchRows: 2 });
    await fn.writePartitions([[{ id: 1 }, { id: 2 }, { id: 3 }], []], { batchId: 7 });
    expect(events).toEqual([['commit', [[1, 2, 3], []], 7, 'append']]);
  });

  test('aborts with the messages so far, and rejects a mode that it lacks', async () => {
    const events = [];
    await using fn = harness(createSink(events));
    await expect(fn.write([], { mode: 'overwrite' })).rejects.toThrow('not overwrite');
    await expect(fn.writePartitions([[{ id: 1 }], [{ id: null }]])).rejects.toThrow('NULL');
    expect(events).toEqual([['abort', [[1]]]]);
  });

  test('fails if write leaves a later batch unread', async () => {
    const run = { write: async (batches) => [...(await batches.next()).value.id] };
    await using fn = harness(createSink([], { batches: true, run }), { batchRows: 2 });
    expect(await fn.write([{ id: 1 }, { id: 2 }])).toEqual([[1, 2]]);
    await expect(fn.write([{ id: 1 }, { id: 2 }, { id: 3 }])).rejects.toThrow(
      'before it had read all rows',
    );
  });
});
