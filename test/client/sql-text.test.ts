import { expect, test } from 'vitest';
import { Decimal } from '../../src/sdk/index.ts';
import { splitStatements } from '../../src/client/sql/split-statements.ts';
import { parseSecretAssignment } from '../../src/client/sql/secrets.ts';
import { createSqlPlan, createTemplatePlan } from '../../src/client/sql/plans.ts';

const sql = (parts, ...values) => createTemplatePlan(parts, values);

test.each([
  String.raw`SELECT 'a;b', "c;d", 'it\'s;', 'it''s;'`,
  String.raw`SELECT r'C:\', ';'`,
  'SELECT `a;``b\\` FROM t',
  'SELECT 1 /* a; /* b; */ c; */ + 1 -- d;\n + 1',
  "CREATE FUNCTION f() AS $$ return `${1};` + '; $$",
  'CREATE FUNCTIONS AS $mod$ a; $$; b $mod$',
  'SELECT window.end, begin FROM t',
  'BEGIN IF a THEN SELECT CASE WHEN b THEN 1 END, t.begin; END IF; BEGIN SELECT 2; END; END',
  'top: BEGIN DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN SELECT 1; END; l: LOOP LEAVE l; END LOOP l; END top',
  'CREATE FUNCTIONS AS $1$ a; $1$',
  'SET path=s3a://bucket/*.csv',
  "set a.b = it's -- $$",
  'SET `a;b` = "',
  'SET a = `b;``c`',
  "SET a = 'b;c'",
  'SET PATH = a, /* b; */ `c;`',
  "SET VAR a = ';'",
  "SET TIME ZONE /* ; */ 'UTC'",
  "ADD JAR /a--b/$x$.jar 'c;d.jar'",
  'REFRESH /data/a--b',
  'SELECT 1 -- a\\\n; b\n + 1',
  "SELECT /*+ REPARTITION('*/;') */* FROM hdfs://a--b",
  'BEGIN',
  'BEGIN TRANSACTION',
  'BEGIN NOT ATOMIC END',
  'BEGIN DECLARE begin INT; SET begin = 1; SELECT 1 begin, a:begin FROM begin; END',
  'BEGIN SELECT CASE WHEN a THEN begin ELSE begin + 1 END; END',
  'BEGIN IF CASE WHEN a THEN begin END THEN BEGIN END; ELSE b: BEGIN SELECT 1; END b; END IF; END',
  'BEGIN FOR r AS SELECT 1 DO BEGIN SELECT 1; END; END FOR; REPEAT BEGIN END; UNTIL a END REPEAT; END',
  'BEGIN CASE a WHEN 1 THEN BEGIN END; WHEN 2 THEN SELECT end; END CASE; END',
  "BEGIN DECLARE CONTINUE HANDLER FOR SQLSTATE '22012' SET begin = 1; END",
])('does not split: %s', (statement) => {
  const texts = splitStatements(`${statement};; SELECT 2`).map(({ text }) => text);
  expect(texts).toEqual([statement, 'SELECT 2']);
});

test('returns the line number of each statement, and whether it is terminated', () => {
  expect(splitStatements("-- one\nSELECT 1;\n\n/* two */ SELECT\n2; SELECT ';\n")).toEqual([
    { text: 'SELECT 1', line: 2, isTerminated: true },
    { text: 'SELECT\n2', line: 4, isTerminated: true },
    { text: "SELECT ';", line: 5, isTerminated: false },
  ]);
  expect(splitStatements('SELECT 1; -- done')).toHaveLength(1);
});

test('an apostrophe in one value does not pair with one in the next', () => {
  const texts = splitStatements("SET a='tis;\nSET b=it's; SET c=o'clock; SELECT ';'");
  expect(texts.map(({ text }) => text)).toEqual([
    "SET a='tis",
    "SET b=it's",
    "SET c=o'clock",
    "SELECT ';'",
  ]);
});

test.each([
  ['SET spark.tsudf.secret.a s3cr3t', 'in a separate statement'],
  ['SET spark.tsudf.secret.a: s3cr3t', 'in a separate statement'],
  ["SET 'spark.tsudf.secret.a' = 's3cr3t'", 'in a separate statement'],
  ['BEGIN SET spark.tsudf.secret.a = s3cr3t; END', 'in a separate statement'],
  ['EXPLAIN SET spark.tsudf.secret.a = s3cr3t', 'in a separate statement'],
  ["EXECUTE IMMEDIATE 'SET spark.tsudf.secret.a = s3cr3t'", 'in a separate statement'],
  ["SET spark.tsudf.secret.a = 's3cr3t;s3cr3t'", 'backquotes'],
  ['SET spark.tsudf.secret.a = s3cr3t${env:USER}', 'mixes text'],
])('does not send or quote the secret in: %s', (text, message) => {
  expect(() => parseSecretAssignment(createSqlPlan(text))).toThrow(
    new RegExp(`^(?!.*s3cr3t).*${message}`),
  );
});

test.each([
  'SET spark.tsudf.secret.a',
  'RESET spark.tsudf.secret.a',
  "SELECT 'SET spark.tsudf.secret.a = b'",
  'SET VAR token = 1',
])('sends unchanged: %s', (text) => {
  expect(parseSecretAssignment(createSqlPlan(text))).toBeUndefined();
});

test('rejects a template value inside quotes or a comment', () => {
  expect(() => sql`SELECT ${1} WHERE name = '${'Ann'}'`).toThrow('Value 2 is inside quotes');
  expect(() => sql`SELECT 1 -- ${1}`).toThrow('Value 1');
  expect(() => sql`SELECT 'a'${1}'b'`).not.toThrow();
});

test.each([
  [undefined, 'pass null for NULL'],
  [new Set([1]), 'no type for [Set]'],
  ['\ud83d', 'unpaired surrogate'],
  [10n ** 38n, '39 digits'],
  [new Date(Number.NaN), 'invalid'],
  [Temporal.Instant.fromEpochNanoseconds(1n), 'microsecond precision'],
  [Temporal.Duration.from('P1M1D'), 'no interval type'],
  [[1, null, '2'], 'mixes numbers with Strings'],
  [[[new Date(0)], [Temporal.PlainDate.from('2020-01-01')]], 'mixes Instants with PlainDates'],
  [
    [
      { a: 1, b: 2 },
      { b: 3, a: 4 },
    ],
    'mixes objects of ["a","b"] with objects of ["b","a"]',
  ],
  [[{ n: 2n ** 60n + 1n }, { n: 0.5 }], '1152921504606846977 would lose digits'],
  [
    new Map([
      ['a', 0.5],
      ['b', new Decimal('0.1')],
    ]),
    '0.1 would lose digits',
  ],
  [[new Decimal('1e30'), new Decimal('1e-20')], 'more than the 38 digits'],
  [[1n, new Decimal('1e-19')], 'more than the 38 digits'],
])('rejects the parameter %o', (value, message) => {
  expect(() => sql`SELECT ${[value]}`).toThrow(message);
});
