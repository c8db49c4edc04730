import { join } from 'node:path';
import { expect, test } from 'vitest';
import { captureError, collectFirstColumn, openFileSession } from '../../support/spark.ts';

const spark = await openFileSession({ 'spark.tsudf.secret.token': 'sesame' });
await spark.register(join(import.meta.dirname, 'polymorphic.ts'));
const queryValues = async (sql) => (await spark.query(sql)).map(Object.values);

test("t.any keeps each argument's type and value", async () => {
  const values = [
    '1Y',
    '9007199254740993L',
    '1.50BD',
    "'é'",
    "X'0041'",
    "DATE'2027-01-08'",
    "TIMESTAMP_NTZ'2027-01-08 10:00:00.000001'",
    "TIME'10:00:00'",
    "named_struct('a', array(1, NULL), 'B', map('k', 0.5F))",
    "parse_json('[1]')",
    'NULL',
  ];
  const describe = (value) => `concat_ws(' ', typeof(${value}), string(${value}))`;
  const [actual] = await queryValues(
    `SELECT array(${values.map((value) => describe(`copy_any(${value})`))})`,
  );
  expect([actual]).toEqual(await queryValues(`SELECT array(${values.map(describe)})`));
});

test.for([
  [
    "array(name_type(1), name_type(1L), name_type('a' COLLATE UTF8_LCASE), name_type(NULL))",
    '[number, bigint, string, null]',
  ],
  ["reverse_any(array('a', NULL))", '[null, a]'],
  ['copy_any(INTERVAL 2 HOURS)', "INTERVAL '0 02:00:00' DAY TO SECOND"],
  ['transform(array(1, 2), x -> copy_any(x) + 1)', '[2, 3]'],
  // Both constants have the same bytes.
  [
    "struct(with_default(int(NULL), fallback => 1), with_default(date(NULL), fallback => DATE'1970-01-02'))",
    '{1, 1970-01-02}',
  ],
  [
    '(SELECT struct(greatest_any(id), greatest_any(string(id))) FROM range(0, 12, 1, 3))',
    '{11, 9}',
  ],
])('%s', async ([sql, expected]) => {
  expect(await collectFirstColumn(spark.query(`SELECT string(${sql})`))).toEqual([expected]);
});

test('returns runs once for each distinct call, with logs and secrets, and sees only literals', async () => {
  const sql =
    "SELECT b, a FROM range(0, 4, 1, 4), LATERAL split_into(id || ',x', names => array('a', 'b')) WHERE id = 3";
  expect([await queryValues(sql), await queryValues(sql)]).toEqual([[['x', '3']], [['x', '3']]]);
  const withSubquery = "FROM split_into('x', names => (SELECT array('unknown')))";
  expect(await spark.query(withSubquery)).toEqual([{ unknown: 'x' }]);
  const logs = spark.sql`SELECT msg FROM tsudf_logs() WHERE msg LIKE 'Computing%' ORDER BY 1`;
  expect(await collectFirstColumn(logs)).toEqual([
    'Computing a,b with 6',
    'Computing unknown with 6',
  ]);
});

test('a function of groups may take all columns of its tables', async () => {
  const table = "SELECT * FROM VALUES (2, 'x', array(1)), (1, 'x', NULL) AS t(v, k, list)";
  expect(await spark.query(`FROM first_row(TABLE(${table}) PARTITION BY k ORDER BY v)`)).toEqual([
    { k: 'x', v: 1, list: null },
  ]);
  const pairs = `FROM pair_first_rows(TABLE(SELECT 'x' AS k, 1L AS a), TABLE(SELECT 'x' AS k, true AS v))`;
  expect(await spark.query(pairs)).toEqual([{ k: 'x', left: { a: 1n }, right: true }]);
});

test.for([
  ['SELECT copy_any(make_interval(1))', /t\.any cannot take INTERVAL/],
  ['SELECT reverse_any(1)', /must be ARRAY<ANY>, but it is INT/],
  [
    "FROM split_into('a', names => array())",
    /types of split_into failed at .*polymorphic\.ts:\d+: RangeError: names is empty/,
  ],
])('%s is an analysis error', async ([sql, message]) => {
  const error = await captureError(spark.query(sql));
  expect(error.message).toMatch(/TSUDF_INVALID_STATEMENT/);
  expect(error.message).toMatch(message);
});
