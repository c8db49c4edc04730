import { createHash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { Decimal, t, task, udf } from 'tsudf';

/** Formats a value with its JavaScript type. */
function formatValue(value) {
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'string') return `<${value}>`;
  if (Object.is(value, -0)) return '-0';
  if (typeof value !== 'object' || value === null) return String(value);
  if (value instanceof Decimal) return `Decimal(${value.toFixed()})`;
  if (value instanceof Uint8Array) return `bytes(${value.toHex()})`;
  if (Array.isArray(value)) return `[${value.map(formatValue).join(', ')}]`;
  if (value instanceof Map) return `Map(${[...value].map(formatValue).join(', ')})`;
  if (value[Symbol.toStringTag]) return `${value.constructor.name}(${value})`;
  const fields = Object.entries(value).map(([name, field]) => `${name}: ${formatValue(field)}`);
  return `{${fields.join(', ')}}`;
}

const TYPES = {
  boolean: t.boolean,
  byte: t.byte,
  int: t.int,
  long: t.long,
  float: t.float,
  double: t.double,
  money: t.decimal(5, 2),
  decimal: t.decimal(38, 18),
  string: t.string,
  binary: t.binary,
  date: t.date,
  time: t.time,
  timestamp: t.timestamp,
  ntz: t.timestampNtz,
  duration: t.dayTimeInterval,
  months: t.yearMonthInterval,
  array: t.array(t.long.nullable()),
  map: t.map(t.int, t.array(t.decimal(5, 2))),
  struct: t.struct({ id: t.long, note: t.string.nullable() }),
  variant: t.variant,
  geometry: t.geometry(4326),
  geography: t.geography('any'),
  vector: t.mlVector,
};

/** Formats the constants that are not NULL. */
export const format_constants = udf.scalar({
  args: [],
  returns: t.string,
  constants: Object.fromEntries(
    Object.entries(TYPES).map(([name, type]) => [name, type.nullable().default(null)]),
  ),
  setup:
    ({ constants }) =>
    () =>
      Object.values(constants)
        .filter((value) => value !== null)
        .map(formatValue)
        .join(' '),
});

export const format_any = udf.scalar({
  args: [],
  returns: t.string,
  constants: { value: t.any.nullable() },
  setup:
    ({ constants }) =>
    () =>
      formatValue(constants.value),
});

export const pad = udf.scalar({
  comment: 'Pads a text',
  args: [t.string, t.int.named('width'), t.string.named('with').default('.')],
  returns: t.string,
  run: (text, width, filler) => text.padStart(width, filler),
});

export const look_up = udf.vector({
  args: [t.long],
  returns: t.string.nullable(),
  constants: { names: t.map(t.long, t.string) },
  setup:
    ({ constants }) =>
    (ids) =>
      Array.from(ids, (id) => constants.names.get(id)),
});

export const total = udf.aggregate({
  args: [t.long],
  returns: t.long,
  state: t.long,
  constants: { factor: t.long.default(1n) },
  setup: ({ constants }) => ({
    init: () => 0n,
    add: (sum, value) => sum + value,
    merge: (left, right) => left + right,
    finish: (sum) => sum * constants.factor,
  }),
});

export const split_words = udf.table({
  args: [t.string],
  returns: { word: t.string },
  constants: { separator: t.string.default(' ') },
  setup:
    ({ constants }) =>
    (text) =>
      text.split(constants.separator).map((word) => ({ word })),
});

export const list_ids = udf.partition({
  input: { id: t.long },
  returns: { ids: t.array(t.long) },
  constants: { offset: t.long.default(0n) },
  setup: ({ constants }) =>
    async function* (rows) {
      yield { ids: await Array.fromAsync(rows, ({ id }) => id + constants.offset) };
    },
});

export const add_index = udf.partition({
  partitionBy: { odd: t.long },
  orderBy: ['id DESC'],
  input: { id: t.long },
  returns: { index: t.int },
  passThrough: true,
  async *run(rows) {
    let index = 0;
    for await (const _ of rows) yield { index: index++ };
  },
});

export const count_sides = udf.cogroup({
  partitionBy: { odd: t.long },
  left: { id: t.long },
  right: { id: t.long },
  returns: { left_count: t.int, right_count: t.int },
  async *run(left, right) {
    const [leftRows, rightRows] = [await Array.fromAsync(left), await Array.fromAsync(right)];
    yield { left_count: leftRows.length, right_count: rightRows.length };
  },
});

export const count_rows = udf.stateful({
  partitionBy: { odd: t.long },
  input: { id: t.long },
  returns: { row_count: t.int },
  state: t.int,
  run: {
    async *onRows(rows) {
      yield { row_count: (await Array.fromAsync(rows)).length };
    },
  },
});

export const create_columns = udf.table({
  args: [],
  constants: { names: t.array(t.string) },
  returns: ({ constants }) => Object.fromEntries(constants.names.map((name) => [name, t.int])),
  setup:
    ({ constants }) =>
    () => [Object.fromEntries(constants.names.map((name, index) => [name, index]))],
});

export const hash_secret = udf.scalar({
  args: [],
  returns: t.string,
  run: () => createHash('sha256').update(task().secret('api_key')).digest('hex'),
});

export const list_pages = udf.source({
  options: { pages: t.array(t.int), label: t.string.default('page') },
  returns: { label: t.string },
  run: {
    read: (_, { options }) => options.pages.map((page) => ({ label: `${options.label} ${page}` })),
  },
});

export const count_up = udf.source({
  options: { end: t.long },
  returns: { id: t.long },
  offset: t.long,
  run: {
    getInitialOffset: () => 0n,
    getLatestOffset: ({ options }) => options.end,
    *read(_, { start, end }) {
      for (let id = start; id < end; id++) yield { id };
    },
  },
});

/** Appends each row, with the other options, to the file at `path`. */
export const append_to_file = udf.sink({
  input: { id: t.long },
  options: {
    path: t.string,
    since: t.timestamp.nullable(),
    settings: t
      .struct({
        rates: t.map(t.string, t.decimal(38, 18)),
        times: t.array(t.timestamp),
        limit: t.double,
        key: t.binary,
        extra: t.variant,
      })
      .nullable(),
  },
  run: {
    async write(rows, { options: { path, since, settings } }) {
      for await (const { id } of rows) appendFileSync(path, formatValue([id, since, settings]));
    },
  },
});
