// Random types and values. Each value is built twice from the same raw number or text, once in
// JavaScript and once as a SQL expression, so that neither passes through tsudf's converters.
import * as fc from 'fast-check';
import { Decimal, t, type Type } from '../../src/sdk/index.ts';

export interface Sample {
  js: unknown;
  sql: string;
}

export interface SampledType {
  /** The TypeScript expression, such as `t.int`. */
  source: string;
  sql: string;
  values: fc.Arbitrary<Sample>;
}

/** The seed of every property test. Set TSUDF_TEST_SEED to try other inputs. */
export const TEST_SEED = Number(process.env.TSUDF_TEST_SEED || 1);
export const SEEDED = { seed: TEST_SEED };

export function generateSamples<T>(arbitrary: fc.Arbitrary<T>, count: number) {
  return fc.sample(arbitrary, { seed: TEST_SEED, numRuns: count });
}

export function evaluateType({ source }: { source: string }): Type {
  return new Function('t', `return ${source}`)(t);
}

function defineType<T>(
  source: string,
  sql: string,
  raw: fc.Arbitrary<T>,
  convert: (raw: T) => [js: unknown, sql: string],
): SampledType {
  const values = raw.map(convert).map(([js, text]) => ({ js, sql: `CAST(${text} AS ${sql})` }));
  return { source, sql, values };
}

/** Generates `min`, `max`, boundary values, and values of uniformly distributed bit length. */
function arbitraryBetween(min: bigint, max: bigint) {
  const clamp = (value: bigint) => (value < min ? min : value > max ? max : value);
  const shifts = fc.bigInt(0n, BigInt(max.toString(2).length));
  return fc.oneof(
    fc.constantFrom(min, max, ...[-1n, 0n, 1n, 2n ** 53n + 1n, -(2n ** 31n)].map(clamp)),
    fc.tuple(fc.bigInt(min, max), shifts).map(([value, shift]) => clamp(value >> shift)),
  );
}

const arbitrarySigned = (bits: bigint) =>
  arbitraryBetween(-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n);
const formatHex = (bytes: Uint8Array) => `X'${bytes.toHex()}'`;
const formatString = (text: string) => `CAST(${formatHex(Buffer.from(text))} AS STRING)`;
const formatDouble = (value: number) => `'${Object.is(value, -0) ? '-0.0' : value}'`;

export const arbitraryTexts = fc.oneof(
  fc.constantFrom('', '\ufeffa', '😀', '\0', '\ufffd', '__proto__', 'size', 'é'.repeat(70)),
  fc.string(),
  fc.string({ unit: 'binary' }),
);

function defineIntegerType(source: string, sql: string, bits: bigint) {
  return defineType(source, sql, arbitrarySigned(bits), (n) => [
    bits < 64n ? Number(n) : n,
    `'${n}'`,
  ]);
}

function defineFloatType(source: string, sql: string, raw: fc.Arbitrary<number>, max: number) {
  const edges = fc.constantFrom(NaN, -0, Infinity, -Infinity, max);
  return defineType(source, sql, fc.oneof(edges, raw), (x) => [x, formatDouble(x)]);
}

function defineDecimalType(precision: number, scale: number) {
  const max = 10n ** BigInt(precision) - 1n;
  const [source, sql] = [`t.decimal(${precision}, ${scale})`, `DECIMAL(${precision},${scale})`];
  return defineType(source, sql, arbitraryBetween(-max, max), (unscaled) => {
    const value = new Decimal(`${unscaled}e-${scale}`);
    return [value, `'${value.toFixed(scale)}'`];
  });
}

const EPOCH = new Temporal.PlainDateTime(1970, 1, 1);
const MAX_DAYS = 100_000_000n;
const micros = arbitraryBetween(-MAX_DAYS * 86_400_000_000n, MAX_DAYS * 86_400_000_000n);

function toDuration(micros: bigint) {
  const fields = {
    seconds: Number(micros / 1_000_000n),
    microseconds: Number(micros % 1_000_000n),
  };
  return Temporal.Duration.from(fields).round({ largestUnit: 'day' });
}

function formatDayTimeLiteral(value: Temporal.Duration) {
  const timeOfDay = new Temporal.PlainTime().add(value.abs());
  return `INTERVAL '${value.sign < 0 ? '-' : ''}${value.abs().days} ${timeOfDay}' DAY TO SECOND`;
}

const strings = defineType('t.string', 'STRING', arbitraryTexts, (text) => [
  text,
  formatString(text),
]);
const ints = defineIntegerType('t.int', 'INT', 32n);
const longs = defineIntegerType('t.long', 'BIGINT', 64n);
const dates = defineType('t.date', 'DATE', arbitraryBetween(-MAX_DAYS, MAX_DAYS), (days) => [
  EPOCH.toPlainDate().add({ days: Number(days) }),
  `date_from_unix_date(${days})`,
]);

/** JSON whose numbers print as parse_json() keeps them, and whose root is not null. */
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      arbitraryTexts,
      fc.boolean(),
      fc.maxSafeInteger(),
      fc.integer().map((n) => n / 1000),
    ),
    fc.array(fc.option(tie('json')), { maxLength: 4 }),
    fc
      .array(fc.tuple(arbitraryTexts, fc.option(tie('json'))), { maxLength: 4 })
      .map(Object.fromEntries),
  ),
}));

function defineSpatialType(kind: 'geometry' | 'geography', fromWkb: string) {
  const degrees = fc.double({ min: -90, max: 90, noNaN: true });
  const sql = `${kind.toUpperCase()}(4326)`;
  return defineType(`t.${kind}(4326)`, sql, fc.tuple(degrees, degrees), (point) => {
    const wkb = Uint8Array.of(1, 1, 0, 0, 0, ...new Uint8Array(Float64Array.from(point).buffer));
    return [{ srid: 4326, wkb }, fromWkb.replace('?', formatHex(wkb))];
  });
}

export const leafTypes: SampledType[] = [
  defineType('t.boolean', 'BOOLEAN', fc.boolean(), (flag) => [flag, `${flag}`]),
  defineIntegerType('t.byte', 'TINYINT', 8n),
  defineIntegerType('t.short', 'SMALLINT', 16n),
  ints,
  longs,
  defineFloatType('t.float', 'FLOAT', fc.float(), Math.fround(3.4028235e38)),
  defineFloatType('t.double', 'DOUBLE', fc.double(), Number.MAX_VALUE),
  defineDecimalType(9, 2),
  defineDecimalType(18, 18),
  defineDecimalType(38, 0),
  defineDecimalType(38, 10),
  strings,
  defineType('t.binary', 'BINARY', fc.uint8Array(), (bytes) => [bytes, formatHex(bytes)]),
  dates,
  defineType('t.time', 'TIME(6)', arbitraryBetween(0n, 86_399_999_999n), (n) => {
    const time = new Temporal.PlainTime().add(toDuration(n));
    return [time, `TIME'${time}'`];
  }),
  defineType('t.timestamp', 'TIMESTAMP', micros, (n) => [
    new Temporal.Instant(n * 1000n),
    `timestamp_micros(${n}L)`,
  ]),
  // The cast needs a session in UTC.
  defineType('t.timestampNtz', 'TIMESTAMP_NTZ', micros, (n) => [
    EPOCH.add(toDuration(n)),
    `timestamp_micros(${n}L)`,
  ]),
  defineType('t.dayTimeInterval', 'INTERVAL DAY TO SECOND', arbitrarySigned(64n), (n) => [
    toDuration(n),
    formatDayTimeLiteral(toDuration(n)),
  ]),
  defineType('t.yearMonthInterval', 'INTERVAL YEAR TO MONTH', arbitrarySigned(32n), (n) => [
    new Temporal.Duration(Number(n / 12n), Number(n % 12n)),
    `make_ym_interval(${n / 12n}, ${n % 12n})`,
  ]),
  defineType('t.variant', 'VARIANT', json, (value) => [
    value,
    `parse_json(${formatString(JSON.stringify(value))})`,
  ]),
  defineSpatialType('geometry', 'st_geomfromwkb(?, 4326)'),
  defineSpatialType('geography', 'st_geogfromwkb(?)'),
];

export function toNullable({ source, sql, values }: SampledType): SampledType {
  const nil = { js: null, sql: `CAST(NULL AS ${sql})` };
  return { source: `${source}.nullable()`, sql, values: fc.option(values, { nil }) };
}

const joinSql = (samples: Sample[]) => samples.map((sample) => sample.sql).join(', ');

function defineArrayType(element: SampledType) {
  const [source, sql] = [`t.array(${element.source})`, `ARRAY<${element.sql}>`];
  return defineType(source, sql, fc.array(element.values, { maxLength: 3 }), (items) => [
    items.map((item) => item.js),
    `array(${joinSql(items)})`,
  ]);
}

function defineMapType([key, value]: SampledType[]) {
  const entries = fc.uniqueArray(fc.tuple(key.values, value.values), {
    maxLength: 3,
    selector: ([{ sql }]) => sql,
  });
  const [source, sql] = [`t.map(${key.source}, ${value.source})`, `MAP<${key.sql}, ${value.sql}>`];
  return defineType(source, sql, entries, (pairs) => [
    new Map(pairs.map(([k, v]) => [k.js, v.js])),
    `map(${joinSql(pairs.flat())})`,
  ]);
}

const FIELD_NAMES = ['a', 'two words', '__proto__'];

function defineStructType(fields: SampledType[]) {
  const source = fields.map((field, i) => `['${FIELD_NAMES[i]}']: ${field.source}`).join(', ');
  const sql = fields.map((field, i) => `\`${FIELD_NAMES[i]}\`: ${field.sql}`).join(', ');
  const rows = fc.tuple(...fields.map((field) => field.values));
  return defineType(`t.struct({ ${source} })`, `STRUCT<${sql}>`, rows, (row) => [
    Object.fromEntries(row.map((field, i) => [FIELD_NAMES[i], field.js])),
    `struct(${joinSql(row)})`,
  ]);
}

const trees = fc.letrec<{ nested: SampledType; any: SampledType }>((tie) => ({
  nested: fc.oneof(
    tie('any').map(defineArrayType),
    fc.tuple(fc.constantFrom(strings, ints, longs, dates), tie('any')).map(defineMapType),
    fc.array(tie('any'), { minLength: 1, maxLength: FIELD_NAMES.length }).map(defineStructType),
  ),
  any: fc
    .tuple(fc.oneof({ maxDepth: 3 }, fc.constantFrom(...leafTypes), tie('nested')), fc.boolean())
    .map(([type, withNulls]) => (withNulls ? toNullable(type) : type)),
}));

export const nestedTypes = trees.nested;
export const anyTypes = trees.any;
