// Sources and sinks for the tests. They report what happens to them as JSON in their logs.
import { appendFileSync, readFileSync } from 'node:fs';
import { t, task, udf } from 'tsudf';

function report(event: string, details: object = {}) {
  console.log(
    JSON.stringify({ event, ...details }, (_, value) =>
      typeof value === 'bigint' ? `${value}n` : value,
    ),
  );
}

export const numbers = udf.source({
  options: { rowCount: t.int, partitionCount: t.int.default(2) },
  returns: { id: t.long, label: t.string, note: t.string.nullable() },
  partition: t.struct({ first: t.int }),
  run: {
    getPartitions({ options, ...hints }) {
      report('getPartitions', hints);
      return Array.from({ length: options.partitionCount }, (_, first) => ({ first }));
    },
    *read({ first }, { options }) {
      for (let id = first; id < options.rowCount; id += options.partitionCount)
        yield { id, label: `n${id}`, ...(id % 3 === 0 && { note: 'third' }) };
    },
  },
});

export const number_batches = udf.source({
  options: { batchCount: t.int },
  returns: { id: t.int, label: t.string },
  batches: true,
  run: {
    *read(_, { options }) {
      for (let batch = 0; batch < options.batchCount; batch++) {
        const id = Int32Array.from({ length: 1000 }, (_, row) => batch * 1000 + row);
        yield { id, label: Array.from(id, (value) => `n${value}`) };
      }
    },
  },
});

export const endless = udf.source({
  returns: { id: t.int },
  run: {
    async *read() {
      try {
        for (let id = 0; ; id++) yield { id };
      } finally {
        report('finally');
      }
    },
  },
});

const optionTypes = {
  flag: t.boolean.default(false),
  price: t.decimal(5, 2).asString().default('1.50'),
  since: t.timestamp.nullable(),
  tags: t.array(t.string.nullable()).default([]),
  headers: t.map(t.string, t.string).nullable(),
  extra: t.variant.nullable(),
  salt: t.binary.nullable(),
  path: t.string.nullable(),
};

export const echo_options = udf.source({
  options: optionTypes,
  returns: {
    flag: t.boolean,
    price: t.decimal(5, 2).asString(),
    since: optionTypes.since,
    tags: t.array(t.string.nullable()),
    headers: optionTypes.headers,
    extra: optionTypes.extra,
    salt: optionTypes.salt,
    path: optionTypes.path,
  },
  run: { read: (_, { options }) => [options] },
});

const nestedType = t.struct({
  size: t.int,
  rates: t.map(t.int, t.decimal(5, 2).asString()).nullable(),
  days: t.array(t.date.asEpochDays()).nullable(),
});

export const nested_options = udf.source({
  options: { page: nestedType },
  returns: { page: nestedType },
  run: { read: (_, { options }) => [options] },
});

export const computed = udf.source({
  options: { names: t.string },
  returns: ({ options }) =>
    Object.fromEntries(options.names.split(',').map((name) => [name, t.int])),
  run: {
    read: (_, { columns }) => [Object.fromEntries(columns.map((name) => [name, name.length]))],
  },
});

export const failing = udf.source({
  options: {
    method: t.string,
    apiKey: t.string.default(''),
    url: t.string.default(''),
    secretName: t.string.nullable(),
    headers: t.map(t.string, t.string).nullable(),
  },
  returns({ options }) {
    if (options.method === 'returns') throw new Error(`denied: ${options.apiKey}`);
    return { id: t.int };
  },
  partition: t.int,
  run: {
    getPartitions({ options }) {
      if (options.method === 'exit') process.exit(3);
      if (options.method === 'stall') return new Promise<never>(() => {});
      if (options.method === 'getPartitions') throw new Error(`denied: ${options.apiKey}`);
      return [0];
    },
    *read(_, { options }) {
      console.log(options, options.headers?.get('Authorization')?.split(' '));
      if (options.method === 'read') throw new Error(`denied: ${options.apiKey} at ${options.url}`);
      yield { id: 1 };
    },
  },
});

/** The file `head` has the number of rows that exist. With `growth`, each poll finds more. */
export const counter = udf.source({
  options: { head: t.string, maxRows: t.int.default(1_000_000), growth: t.int.default(0) },
  returns: { id: t.int },
  offset: t.int,
  partition: t.int,
  setup({ options }) {
    const readHead = () => Number(readFileSync(options.head, 'utf8'));
    const startedAt = Date.now();
    return {
      getInitialOffset: () => 0,
      getLatestOffset: ({ start }) =>
        Math.min(start + options.maxRows, readHead() + options.growth * (Date.now() - startedAt)),
      getPartitions: () => [0, 1],
      *read(parity, { start, end }) {
        for (let id = start; id < end; id++) if (id % 2 === parity) yield { id };
      },
      commit: ({ end }) => report('source commit', { end }),
    };
  },
});

/** It starts at the current head, as a source that starts at the current time does. */
export const tail = udf.source({
  options: { head: t.string },
  returns: { id: t.int },
  offset: t.int,
  run: {
    getInitialOffset: ({ options }) => Number(readFileSync(options.head, 'utf8')),
    getLatestOffset: ({ options }) => Number(readFileSync(options.head, 'utf8')),
    read: (_, { start, end }) => Array.from({ length: end - start }, (_, i) => ({ id: start + i })),
  },
});

/** One row that describes the stored offset from which the query has resumed. */
export const resumed = udf.source({
  returns: { start: t.string },
  offset: t.struct({
    sequence: t.long,
    at: t.timestamp,
    shards: t.map(t.string, t.decimal(20, 2).asString()),
    cursor: t.binary,
    flags: t.array(t.boolean),
    ratio: t.double,
    added: t.string.nullable(),
  }),
  run: {
    getInitialOffset() {
      throw new Error('The checkpoint has an initial offset.');
    },
    getLatestOffset: ({ start }) => ({ ...start, added: 'new' }),
    read: (_, { start }) => [
      {
        start: [
          start.sequence,
          start.at,
          [...start.shards],
          start.cursor.join(),
          start.flags,
          start.ratio,
          start.added,
        ].join('|'),
      },
    ],
  },
});

export const recorder = udf.sink({
  options: { failIn: t.string.default(''), password: t.string.nullable() },
  input: { id: t.long },
  message: t.struct({ partition: t.int, attempt: t.int, rowCount: t.int, sum: t.long }),
  modes: ['append', 'overwrite'],
  run: {
    async write(rows, { options }) {
      const { partition, attempt } = task();
      const message = { partition, attempt, rowCount: 0, sum: 0n };
      try {
        for await (const { id } of rows) {
          if (options.failIn === 'return') return message;
          if (options.failIn === 'write' && partition === 1)
            throw new Error(`bad row for ${options.password}`);
          if (options.failIn === 'first attempt' && attempt === 0 && partition === 1)
            process.kill(process.pid, 'SIGKILL');
          message.rowCount++;
          message.sum += id;
        }
      } catch (error) {
        report('write failed', { partition });
        throw error;
      }
      report('write ended', { partition });
      return message;
    },
    commit(messages, { options, mode, batchId, queryId }) {
      if (options.failIn === 'commit') throw new Error('commit is broken');
      // A path names the file that counts the calls of a commit that crashes.
      if (options.failIn.startsWith('/')) {
        appendFileSync(options.failIn, 'x');
        process.kill(process.pid, 'SIGKILL');
      }
      report('commit', { messages, mode, batchId, queryId });
    },
    abort: (messages, { batchId }) => report('abort', { messages, batchId }),
  },
});

export const any_rows = udf.sink({
  input: t.any,
  batches: true,
  modes: ['append', 'update'],
  run: {
    async write(batches, { columns, mode }) {
      for await (const batch of batches)
        report('batch', {
          mode,
          columns,
          values: columns.map((name) => [...(batch[name] as unknown[])]),
        });
    },
  },
});
