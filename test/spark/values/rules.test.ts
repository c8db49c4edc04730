import { expect, test } from 'vitest';
import {
  collectFirstColumn,
  captureError,
  openSession,
  registerSource,
  openFileSession,
} from '../../support/spark.ts';

const spark = await openFileSession({
  'spark.sql.session.timeZone': 'America/Los_Angeles',
  'spark.sql.timestampNanosTypes.enabled': true,
  'spark.tsudf.secret.key': 'hunter2',
});

const TYPES = {
  int: 't.int',
  long: 't.long',
  float: 't.float',
  double: 't.double.nullable()',
  money: 't.decimal(12, 2)',
  precise: 't.decimal(20, 6)',
  string: 't.string',
  date: 't.date',
  instant: 't.timestamp',
  nanos: 't.timestamp.precision(9)',
  interval: 't.dayTimeInterval',
  void: 't.void',
  floats: 't.array(t.float).asTypedArray()',
  counts: 't.map(t.string, t.long)',
  price: 't.struct({ net: t.long, tax: t.long })',
  prices: 't.map(t.string, t.array(t.struct({ net: t.long })))',
};

const MODULE = `
  import { t, task, udf } from 'tsudf';
  ${Object.entries(TYPES)
    .map(
      ([name, type]) =>
        `export const same_${name} = udf.scalar({ args: [${type}], returns: ${type}, run: (v) => v });`,
    )
    .join('\n')}
  const defineEval = (returns) => udf.scalar({ args: [t.string], returns, run: (code) => (0, eval)(code) });
  export const eval_as_int = defineEval(t.int), eval_as_string = defineEval(t.string), eval_as_money = defineEval(t.decimal(20, 2));
  export const eval_as_prices = defineEval(${TYPES.prices});
  export const to_text = udf.scalar({ args: [t.int.nullable()], returns: t.string, run: String });
  const reused = [];
  export const reuse_array = udf.scalar({
    args: [t.int], returns: t.array(t.int), run: (n) => ((reused.length = 0), reused.push(n), reused),
  });
  export const get_context = udf.scalar({
    args: [], returns: t.array(t.string),
    run: () => [task().timeZone, task().secret('key'), new Date(0).toLocaleString(), (1234.5).toLocaleString()],
  });
  let setups = 0;
  export const look_up = udf.scalar({
    args: [t.string], returns: t.struct({ found: t.string.nullable(), setups: t.int }),
    constants: { table: t.map(t.string, t.string), suffix: t.string.default('') },
    setup({ constants }) {
      setups++;
      return (key) => ({ found: constants.table.has(key) ? constants.table.get(key) + constants.suffix : null, setups });
    },
  });`;
await registerSource(spark, MODULE);

const selectAsText = (expression, values) =>
  collectFirstColumn(spark.query(`SELECT string(${expression}) FROM VALUES ${values} AS rows(v)`));

test.for([
  ['same_long(v)', '(9223372036854775707), (NULL)', ['9223372036854775707', null]],
  ['eval_as_money(v)', "('1.005'), ('1.025'), ('0.125')", ['1.01', '1.03', '0.13']],
  ['same_precise(v)', '(-229.196852)', ['-229.196852']],
  [
    'unix_seconds(same_instant(timestamp_seconds(v)))',
    '(1446366600), (1446370200)',
    ['1446366600', '1446370200'],
  ],
  [
    'same_instant(v)',
    "(TIMESTAMP'1900-01-01'), (TIMESTAMP'1969-12-31 23:59:59.999999')",
    ['1900-01-01 00:00:00', '1969-12-31 23:59:59.999999'],
  ],
  [
    'same_nanos(v::TIMESTAMP_LTZ(9))',
    "('1969-12-31 23:59:59.123456789')",
    ['1969-12-31 23:59:59.123456789'],
  ],
  ['to_text(v)', '(1), (NULL)', ['1', 'null']],
  ['same_double(v)', "(double('NaN')), (NULL), (double('-0.0'))", ['NaN', null, '-0.0']],
  [
    'same_price(v)',
    "(named_struct('net', 1, 'tax', 2)), (NULL), (named_struct('net', 3, 'tax', 4))",
    ['{1, 2}', null, '{3, 4}'],
  ],
  [
    'same_counts(v)',
    "(map('size', 1, 'constructor', 2, '__proto__', 3))",
    ['{size -> 1, constructor -> 2, __proto__ -> 3}'],
  ],
  ['same_string(v)', "('\uFEFFa'), ('😀'), ('')", ['\uFEFFa', '😀', '']],
  ['reuse_array(v)', '(1), (2)', ['[1]', '[2]']],
  ['same_void(v)', '(NULL)', [null]],
  ['same_int(v)', '(NULL)', [null]],
  // Casts that can change no value.
  ['same_long(v)', '(1Y)', ['1']],
  ['same_int(v)', '(5L)', ['5']],
  ['same_double(v)', '(1.5)', ['1.5']],
  ['same_precise(v)', '(1.5)', ['1.500000']],
  ['same_money(v)', '(7)', ['7.00']],
  ["same_string(v COLLATE UTF8_LCASE) = 'a'", "('A')", ['false']],
  ['same_interval(v)', "(INTERVAL '2' HOUR)", ["INTERVAL '0 02:00:00' DAY TO SECOND"]],
  ['same_price(v)', "(named_struct('TAX', 1, 'extra', 'x', 'net', 10))", ['{10, 1}']],
  ['same_prices(v)', "(map('a', array(named_struct('tax', 1, 'net', 2))))", ['{a -> [{2}]}']],
  // Literals that fit.
  [
    'concat_ws(" ", same_int(2.0), same_float(0.1), same_money(1.5000), same_date("2024-02-29"))',
    '(0)',
    ['2 0.1 1.50 2024-02-29'],
  ],
  ['same_floats(array(0.5, 1))', '(0)', ['[0.5, 1.0]']],
])('%s of %s', async ([expression, values, expected]) => {
  expect(await selectAsText(expression, values)).toEqual(expected);
});

test.for([
  ['eval_as_int(v)', "('7.9')", /eval_as_int.*7\.9.*INT/s],
  ['eval_as_int(v)', "('2 ** 31')", /eval_as_int.*2147483648.*INT/s],
  ['eval_as_int(v)', `('"7"')`, /eval_as_int.*['"]7['"].*INT/s],
  ['eval_as_string(v)', "('String.fromCharCode(0xd83d)')", /eval_as_string.*STRING.*surrogate/s],
  ['eval_as_prices(v)', "('({ a: [{ net: 0.5 }] })')", /eval_as_prices.*0\.5.*net/s],
  ['same_counts(v)', "(map('a', NULL))", /same_counts.*NULL/s],
  ['same_string(string(v))', "(X'ff')", /same_string.*UTF-8/s],
  ['same_instant(timestamp_micros(v))', '(9223372036854775807)', /same_instant/],
  ['same_int(v)', '(1.5d)', /must be INT, but it is DOUBLE.*CAST/],
  ['same_int(1.5)', '(0)', /CAST/],
  [
    'same_money(v::DECIMAL(18,4))',
    '(1)',
    /must be DECIMAL\(12,2\), but it is DECIMAL\(18,4\).*CAST/,
  ],
  ['same_float(v)', '(16777217)', /CAST/],
  ['same_string(v)', '(1)', /CAST/],
  ['same_date("2024-02-29 10:00")', '(0)', /CAST/],
  ['same_price(struct(v, v))', '(1)', /no field `net`/],
  ['look_up(v)', "('a')", /needs table => /],
  ['look_up(v, map())', "('a')", /Name a constant: table => /],
  ["look_up(v, table => map(v, 'b'))", "('a')", /`table` must be the same for the whole query/],
])('%s of %s is rejected', async ([expression, values, message]) => {
  expect((await captureError(selectAsText(expression, values))).message).toMatch(message);
});

test('narrowing fails on overflow even where Spark would wrap around', async () => {
  await using nonAnsiSession = await openSession({ 'spark.sql.ansi.enabled': false });
  await registerSource(nonAnsiSession, MODULE);
  const error = await captureError(
    nonAnsiSession.sql`SELECT same_int(id) FROM range(2147483647, 2147483649)`,
  );
  expect(error.errorClass).toBe('CAST_OVERFLOW');
});

test('a pass-through column may have any type', async () => {
  const list = `NULL AS a, make_interval(1, 2, 3) AS b, string(id) COLLATE UNICODE_CI AS c,
    map(id, array(struct(NULL))) AS d, parse_json(string(id)) AS e, '2020-01-01'::TIMESTAMP_NTZ(9) AS f`;
  const shuffled = `(SELECT /*+ REPARTITION(1) */ id, ${list} FROM range(0, 3, 1, 1))`;
  const toText = 'string(struct(a, b, c, d, e, f))';
  expect(
    await collectFirstColumn(
      spark.query(`SELECT ${toText} FROM ${shuffled} WHERE same_long(id) >= 0`),
    ),
  ).toEqual(await collectFirstColumn(spark.query(`SELECT ${toText} FROM ${shuffled}`)));
});

test("a function gets the session's zone and secrets, and runs in UTC and en-US", async () => {
  expect(await collectFirstColumn(spark.sql`SELECT get_context()`)).toEqual([
    [
      'America/Los_Angeles',
      'hunter2',
      expect.stringMatching(/^1\/1\/1970, 12:00:00.AM$/),
      '1,234.5',
    ],
  ]);
});

test('a 30 MB constant is converted once for each thread, however many tasks there are', async () => {
  const table = `(SELECT map_from_entries(collect_list((string(id), repeat('x', 1000) || id))) FROM range(30000))`;
  const [{ found, setups }] = await spark.query(`
    SELECT count_if(r.found = repeat('x', 1000) || id || '!') AS found, max(r.setups) AS setups
    FROM (SELECT id, look_up(string(id), table => ${table}, suffix => '!') AS r FROM range(0, 40000, 1, 16))`);
  expect([found, setups]).toEqual([30_000n, 1]);
});

test("constants may come from other functions, and reach a join's condition", async () => {
  const table = "(SELECT map('a', same_string('b')))";
  expect(
    await collectFirstColumn(spark.query(`SELECT look_up('a', table => ${table}).found`)),
  ).toEqual(['b']);
  const inJoinCondition = `SELECT b.id FROM range(1) a LEFT JOIN range(3) b
    ON look_up(string(a.id + b.id), table => (SELECT map(string(max(id)), 'c') FROM range(2))).found = 'c'`;
  expect(await collectFirstColumn(spark.query(inJoinCondition))).toEqual([1n]);
});
