import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildBundle } from '../../src/bundler/index.ts';
import { ROOT } from '../support/process.ts';
import {
  collectFirstColumn,
  captureError,
  createTestDirectory,
  openSession,
  openFileSession,
} from '../support/spark.ts';

const TEXT_MODULE_PATH = join(ROOT, 'udfs/text.ts');
const bundle = Buffer.from(await buildBundle(TEXT_MODULE_PATH)).toString();
const createModuleSource = (body) =>
  `import { t, udf } from 'tsudf';\nexport const m = udf.scalar({ args: [], returns: t.string, run: () => ${body} });`;
const directory = createTestDirectory({
  'windows.js': `\uFEFF${bundle.replaceAll('\n', '\r\n')}`,
  'future-format.js': bundle.replace('bundle 2', 'bundle 9'),
  'my module.ts': `\uFEFF${createModuleSource("'é'")}`.replaceAll('\n', '\r\n'),
  'broken.ts': createModuleSource('(1 +'),
  'unresolved.ts': `import 'no-such-package';\n${createModuleSource("''")}`,
});
const spark = await openFileSession();

const CREATE = 'CREATE OR REPLACE TEMPORARY';
const formatInlineFunction = (head, body) =>
  `${CREATE} FUNCTION ${head} LANGUAGE TYPESCRIPT AS $$${body}$$`;
const formatCreateFrom = (path) => `${CREATE} FUNCTIONS LANGUAGE TYPESCRIPT FROM '${path}'`;
const listUserFunctions = async (session) =>
  (await collectFirstColumn(session.sql`SHOW USER FUNCTIONS`)).filter(
    (name) => !name.startsWith('tsudf_'),
  );
const selectValue = async (sql) => (await collectFirstColumn(spark.query(`SELECT ${sql}`)))[0];

test('code is verbatim, with its ${…}, quotes, semicolons, comments and markers', async () => {
  const body = "const a = `${s};${'\"'}`; /* it's */ return a + ' -- :x ? \\\\ ${env:HOME}';";
  await spark.query(formatInlineFunction('raw(s STRING) RETURNS STRING', body));
  expect(await selectValue("raw('a')")).toBe('a;" -- :x ? \\ ${env:HOME}');
  await spark.query(
    `${CREATE} FUNCTIONS LANGUAGE TYPESCRIPT AS $m$${createModuleSource('`$$${1}`')}$m$;`,
  );
  expect(await selectValue('m()')).toBe('$$1');
  await spark.query(
    `${CREATE} FUNCTION q() RETURNS STRING LANGUAGE TYPESCRIPT AS 'return \`\${2}\\'\`'`,
  );
  expect(await selectValue('q()')).toBe("2'");
});

test('CREATE accepts any letter case, comments, quoted names and clauses in any order', async () => {
  await spark.query(`/* a /* nested */ one */ create or replace temp function \`my f\`( -- why
    xs array<struct<a: int comment 'x>', as: int>>, sep string default ')' comment 'between')\r
    returns map<string, int> comment 'Sums; it''s handy' language TypeScript not deterministic
    as $$ return new Map([[sep, xs[0].a + xs[0].as]]) $$ ; -- done`);
  expect(await selectValue("`MY F`(array(named_struct('a', 1, 'as', 2)))")).toEqual(
    new Map([[')', 3]]),
  );
  expect((await collectFirstColumn(spark.sql`DESCRIBE FUNCTION \`my f\``)).join('\n')).toContain(
    "Sums; it's handy",
  );
});

test('an inline function is called on NULL by default', async () => {
  await spark.query(formatInlineFunction('nullable_arg(x INT) RETURNS STRING', 'return `${x}`'));
  await spark.query(
    formatInlineFunction(
      'strict_arg(x INT) RETURNS STRING RETURNS NULL ON NULL INPUT',
      'return `${x}`',
    ),
  );
  expect(await selectValue('array(nullable_arg(NULL), strict_arg(NULL), nullable_arg(1))')).toEqual(
    ['null', null, '1'],
  );
});

test('inline arguments have names and defaults, and results keep their declared type', async () => {
  const head =
    'pad(s CHAR(3), n BIGINT DEFAULT 1 + 1, d DATE DEFAULT "2020-02-29") RETURNS STRING COLLATE UTF8_LCASE';
  await spark.query(formatInlineFunction(head, 'return `${s}${n}${d.day}`'));
  expect(await selectValue("array(pad('a'), pad(n => 5, S => 'b'))")).toEqual(['a229', 'b529']);
  expect(await selectValue("pad('a') = 'A229'")).toBe(true);
  await spark.query(formatInlineFunction('short(s STRING) RETURNS VARCHAR(2)', 'return s'));
  expect(await selectValue("short('ab')")).toBe('ab');
  expect((await captureError(spark.sql`SELECT short('abc')`)).errorClass).toBe(
    'EXCEED_LIMIT_LENGTH',
  );
});

test('FROM accepts source with npm imports, a bundle at a URI, and files saved on Windows', async () => {
  await spark.query(formatCreateFrom(join(ROOT, 'udfs/phones.ts')));
  expect(await selectValue("parse_phone('(213) 373-4253').e164")).toBe('+12133734253');
  await spark.query(formatCreateFrom(join(directory, 'my module.ts')));
  expect(await selectValue('m()')).toBe('é');
  await spark.query(`${CREATE} FUNCTIONS PREFIX ? LANGUAGE TYPESCRIPT FROM ?`, [
    'text_',
    `file://${directory}/windows.js`,
  ]);
  expect(await selectValue("text_slug('A b', sep => '+')")).toBe('a+b');
});

test('SHOW, DESCRIBE and DROP work, and other sessions see nothing', async () => {
  await using session = await openSession();
  await session.register(TEXT_MODULE_PATH);
  expect(await listUserFunctions(session)).toEqual(['slug', 'words']);
  expect(await collectFirstColumn(session.sql`DESCRIBE FUNCTION slug`)).toEqual([
    'Function: slug',
    expect.stringMatching(/^Class: TypeScript scalar function from .*text\.ts$/),
    expect.stringContaining("slug(title STRING, sep STRING DEFAULT '-') RETURNS STRING - A title"),
  ]);
  expect((await captureError(spark.sql`SELECT slug('a')`)).errorClass).toBe('UNRESOLVED_ROUTINE');
  await session.query(formatInlineFunction('words() RETURNS INT', 'return 1'));
  await session.sql`DROP TEMPORARY FUNCTION words`;
  expect(await listUserFunctions(session)).toEqual(['slug']);
});

test('a module is registered atomically', async () => {
  await using session = await openSession();
  await session.query(formatInlineFunction('words() RETURNS INT', 'return 1'));
  expect((await captureError(session.register(TEXT_MODULE_PATH))).message).toContain(
    'words already exists',
  );
  await session.query(
    'CREATE TEMPORARY FUNCTION IF NOT EXISTS words() RETURNS INT LANGUAGE TYPESCRIPT AS $$ return 2 $$',
  );
  expect(await listUserFunctions(session)).toEqual(['words']);
  expect(await collectFirstColumn(session.sql`SELECT words()`)).toEqual([1]);
});

test('other statements are parsed as without the plugin', async () => {
  await spark.sql`CREATE TEMPORARY FUNCTION plain(language INT) RETURNS INT RETURN (SELECT language typescript)`;
  expect(await selectValue('plain(3)')).toBe(3);
  expect(await spark.query("SELECT ? AS a, 'LANGUAGE TYPESCRIPT AS $$' AS b", [1])).toEqual([
    { a: 1, b: 'LANGUAGE TYPESCRIPT AS $$' },
  ]);
  await spark.sql`SET who = 7`;
  expect(await collectFirstColumn(spark.query('SELECT ${who} + :n', { n: 1 }))).toEqual([8]);
});

test('SET passes a secret to a function, and no result or plan contains it', async () => {
  await spark.query(formatInlineFunction('secret() RETURNS STRING', "return task().secret('key')"));
  const setResult = await spark.sql`SET spark.tsudf.secret.key = sesame`;
  expect(await selectValue('secret()')).toBe('sesame');
  const plan =
    await spark.sql`EXPLAIN EXTENDED SELECT secret(), transform(array(1), x -> secret())`;
  expect(JSON.stringify([setResult, plan, await spark.sql`SET`])).not.toContain('sesame');
});

test.for([
  [formatInlineFunction('bad() RETURNS INT', '\nconst a = 1;\nreturn a +;'), /bad\.ts:3/],
  [formatCreateFrom(join(directory, 'broken.ts')), /broken\.ts:2/],
  [formatCreateFrom(join(directory, 'unresolved.ts')), /unresolved\.ts:1.*no-such-package/s],
  [`${CREATE} FUNCTIONS LANGUAGE TYPESCRIPT AS $$ import 'zod' $$`, /zod/],
  [formatCreateFrom(join(directory, 'missing.ts')), /finds no file at .*missing\.ts/],
  [formatCreateFrom(directory), /is a directory/],
  [formatCreateFrom(join(directory, 'future-format.js')), /has format 9/],
  [
    formatInlineFunction('UPPER(s STRING) RETURNS STRING', 'return s'),
    /UPPER is the name of a built-in/,
  ],
  [formatInlineFunction('tsudf_logs() RETURNS INT', 'return 1'), /name of a built-in/],
  [formatInlineFunction('two(a INT, A INT) RETURNS INT', 'return 1'), /declares `a` twice/],
  [
    formatInlineFunction('odd(a INTERVAL) RETURNS INT', 'return 1'),
    /cannot take or return INTERVAL/,
  ],
  [
    formatInlineFunction('odd(a INT DEFAULT 1.5) RETURNS INT', 'return 1'),
    /default of `a` must be INT/,
  ],
  [formatInlineFunction('odd()', 'return 1'), /Expected RETURNS, but line 1 has LANGUAGE/],
  [formatInlineFunction('odd() RETURNS INT', 'return 1').slice(0, -1), /no closing quote/],
  [
    `${formatInlineFunction('odd() RETURNS INT', 'return 1')} x`,
    /Expected the end of the statement/,
  ],
  ['CREATE FUNCTION f() RETURNS INT LANGUAGE TYPESCRIPT AS $$ $$', /write CREATE TEMPORARY/],
  [`${CREATE} FUNCTIONS LANGUAGE TYPESCRIPT AS :code`, /:code has no value/],
  ['SELECT nullable_arg()', /nullable_arg\(x INT\).*argument `x` is missing/],
  ['SELECT nullable_arg(1, 2)', /It takes 1 argument, and got 2/],
  ['SELECT nullable_arg(y => 2)', /no argument `y`/],
  ['SELECT nullable_arg(1, x => 2)', /got `x` twice/],
])('%s is rejected', async ([sql, message]) => {
  const error = await captureError(spark.query(sql));
  expect(error.message).toMatch(message);
  expect(error.sqlState).toBe('42000');
});

test('a thrown error is reported with the function, the message and the source line', async () => {
  await spark.query(
    formatInlineFunction(
      'throw_range_error(x INT) RETURNS INT',
      "\nif (x > 1)\n  throw new RangeError('too much');\nreturn x",
    ),
  );
  const error = await captureError(spark.sql`SELECT throw_range_error(int(id)) FROM range(5)`);
  expect(error).toMatchObject({ errorClass: 'USER_RAISED_EXCEPTION', sqlState: '38000' });
  expect(error.message).toMatch(
    /^\[TSUDF_FUNCTION_ERROR] .*throw_range_error.*too much.*throw_range_error\.ts:3/s,
  );
});
