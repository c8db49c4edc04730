// Batch sources.
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { serveHttp } from '../../support/http.ts';
import { ROOT } from '../../support/process.ts';
import {
  captureError,
  collectFirstColumn,
  explainQuery,
  openFileSession,
  openSession,
} from '../../support/spark.ts';
import { createEventReader, FUNCTIONS_PATH } from './support.ts';

const spark = await openFileSession();
await spark.register(FUNCTIONS_PATH);
const readEvents = createEventReader(spark);
beforeEach(() => readEvents());

const createView = (options) =>
  spark.query(`CREATE OR REPLACE TEMPORARY VIEW v USING tsudf OPTIONS (${options})`);

test('partitions run as tasks, and reach Spark as columns', async () => {
  const sql = `SELECT count(*) AS count, sum(id) AS sum, count(note) AS notes,
    count(DISTINCT task) AS tasks, count_if(label = 'n' || id) AS labels
    FROM (SELECT *, spark_partition_id() AS task FROM numbers(rowCount => 300000, PARTITIONCOUNT => 3))`;
  expect(await explainQuery(spark, sql)).toMatch(/BatchScan numbers.*TypeScriptSource/);
  expect(await explainQuery(spark, 'FROM numbers(rowCount => 1)')).toContain('ColumnarToRow');
  expect(await readEvents('getPartitions')).toEqual([]);
  expect(await spark.query(sql)).toEqual([
    { count: 300_000n, sum: 44_999_850_000n, notes: 100_000n, tasks: 3n, labels: 300_000n },
  ]);
  expect(await readEvents('getPartitions')).toHaveLength(1);
  expect(
    await spark.sql`SELECT rows_out, batches FROM tsudf_stats() WHERE udf = 'numbers' AND query_id IS NOT NULL`,
  ).toEqual([{ rows_out: 300_000n, batches: 4n }]);
});

test('a source may yield batches, or have no partitions', async () => {
  expect(
    await spark.sql`SELECT count(*) AS count, count_if(label = 'n' || id) AS labels FROM number_batches(batchCount => 200)`,
  ).toEqual([{ count: 200_000n, labels: 200_000n }]);
  expect(
    await collectFirstColumn(spark.sql`SELECT count(*) FROM number_batches(batchCount => 3)`),
  ).toEqual([3000n]);
  expect(await spark.sql`FROM numbers(rowCount => 5, partitionCount => 0)`).toEqual([]);
});

test('a LIMIT stops the reader, and runs its finally block', async () => {
  expect(
    await collectFirstColumn(spark.sql`SELECT id FROM endless() WHERE id % 2 = 1 LIMIT 2`),
  ).toEqual([1, 3]);
  expect(await readEvents('finally')).toHaveLength(1);
});

test.for([
  [
    'SELECT note FROM $ LIMIT 3',
    [null, null, 'third'],
    { columns: ['note'], filters: [], limit: 3 },
  ],
  ['SELECT count(*) FROM $', [3n], { columns: ['id'], filters: [] }],
  [
    "SELECT id FROM $ WHERE 0 < id AND label IN ('n1', 'n0', NULL) AND note IS NULL AND id % 2 = 1 LIMIT 5",
    [1n],
    {
      columns: ['id', 'label', 'note'],
      filters: [
        { column: 'id', operator: '>', value: '0n' },
        { column: 'label', operator: 'in', value: ['n1', 'n0'] },
        { column: 'note', operator: 'isNull' },
      ],
    },
  ],
  [
    "SELECT id FROM $ WHERE id <> 1 AND label LIKE 'n%' AND label = 'N2' COLLATE UTF8_LCASE",
    [2n],
    {
      columns: ['id', 'label'],
      filters: [
        { column: 'id', operator: '!=', value: '1n' },
        { column: 'label', operator: 'startsWith', value: 'n' },
      ],
    },
  ],
])('a source that ignores the hints of %s returns the right rows', async ([sql, rows, hints]) => {
  const source = 'numbers(rowCount => 3, partitionCount => 1)';
  expect((await collectFirstColumn(spark.query(sql.replace('$', source)))).sort()).toEqual(rows);
  expect(await readEvents('getPartitions')).toEqual([{ event: 'getPartitions', ...hints }]);
});

test('options have the same values as text and as arguments', async () => {
  const expected = {
    flag: true,
    price: '12.30',
    since: '2027-01-08 10:00:00.123456',
    tags: ['a', null],
    headers: new Map([['accept', 'é']]),
    extra: { page: [1] },
    salt: '0102',
    path: '/x y',
  };
  const select =
    'SELECT flag, string(price) price, string(since) since, tags, headers, extra, hex(salt) salt, path';
  await createView(`NAME 'Echo_Options', Flag 'TRUE', price ' 12.3', since '2027-01-08T11:00:00.123456+01:00',
    tags '["a", null]', headers '{"accept": "é"}', extra '{"page": [1]}', salt 'AQI=', path '/x y'`);
  expect(await spark.query(`${select} FROM v`)).toEqual([expected]);
  expect(
    await spark.query(
      `${select} FROM echo_options(flag => :flag, price => 12.3, since => TIMESTAMP'2027-01-08 10:00:00.123456',
        tags => array('a', NULL), headers => map('accept', 'é'), extra => parse_json('{"page": [1]}'),
        salt => X'0102', path => concat('/x', ' y'))`,
      { flag: true },
    ),
  ).toEqual([expected]);
  expect(await spark.query(`${select} FROM echo_options()`)).toEqual([
    {
      flag: false,
      price: '1.50',
      since: null,
      tags: [],
      headers: null,
      extra: null,
      salt: null,
      path: null,
    },
  ]);
});

test.for([
  ["rowCount '1'", 'needs the option `name`'],
  ["name 'nubmers'", 'no source or sink named nubmers. This session has any_rows, computed'],
  ["name 'numbers'", 'numbers needs the option `rowCount`, which is INT'],
  ["name 'numbers', rowCount '1.5'", "`rowCount` of numbers must be INT, not '1.5'"],
  ["name 'numbers', rowCount '1', rows '2'", 'no option `rows`. It has rowCount, partitionCount'],
  ["name 'echo_options', price '1.234'", "must be DECIMAL(5,2), not '1.234'"],
  ["name 'echo_options', tags 'a,b'", 'must be ARRAY<STRING>, written as JSON'],
  ["name 'echo_options', salt '!'", 'must be BINARY, written as base64'],
])('OPTIONS (%s) is rejected', async ([options, message]) => {
  expect((await captureError(createView(options))).message).toContain(message);
});

test('a nested option is converted as a top-level one is', async () => {
  await createView(
    `name 'nested_options', page '{"SIZE": 2, "rates": {"7": 1.5}, "days": ["1970-01-03"]}'`,
  );
  expect(
    await spark.sql`SELECT page.size, string(page.rates[7]) AS rate, unix_date(page.days[0]) AS day FROM v`,
  ).toEqual([{ size: 2, rate: '1.50', day: 2 }]);
});

test.for([
  [
    '{"size": 1, "rate": {}}',
    '`page` of nested_options has no field `rate`. It has size, rates, days',
  ],
  ['{"size": 1, "Size": 2}', 'has the field `size` more than once'],
  ['{"size": 1} {"size": 2}', 'written as JSON'],
  ['{"size": 1.5}', '`page.size` of nested_options must be INT'],
  [
    '{"size": 1, "rates": {"7": 1.234}}',
    '`page.rates.value` of nested_options must be DECIMAL(5,2)',
  ],
  ['{}', '`page.size` of nested_options cannot be NULL'],
  ['{"size": 1, "days": [null]}', '`page.days[]` of nested_options cannot be NULL'],
])('the nested option %s is rejected before a job starts', async ([json, message]) => {
  const error = await captureError(createView(`name 'nested_options', page '${json}'`));
  expect(error.message).toContain(message);
});

test.for([
  ["echo_options(headers => map('a', NULL))", '`headers.value` of echo_options cannot be NULL'],
  ['numbers()', 'It needs rowCount => …'],
  ['numbers(rowCount => NULL)', '`rowCount` of numbers cannot be NULL'],
  ["numbers(rowCount => 'x')", 'must be INT'],
  ['numbers(rowCount => (SELECT 1))', 'must be a literal'],
  ['recorder()', 'It is a sink'],
  ["failing(method => 'getPartitions')", /failing\.getPartitions failed at .*functions\.ts:\d+/],
  ["failing(method => 'exit')", /failing\.getPartitions failed.*process\.exit\(3\)/],
  ["failing(method => 'read')", /failing failed at .*functions\.ts:\d+/],
])('FROM %s fails', async ([source, message]) => {
  expect((await captureError(spark.query(`FROM ${source}`))).message).toMatch(message);
});

test('a method that the driver calls has the stall timeout', async () => {
  await using session = await openSession();
  await session.register(FUNCTIONS_PATH);
  // This starts the session's thread, which on a slow host takes longer than the timeout.
  await captureError(session.sql`FROM failing(method => 'read')`);
  await session.settings.set('spark.tsudf.stallTimeout', '1s');
  const { message } = await captureError(session.sql`FROM failing(method => 'stall')`);
  expect(message).toMatch(
    /failing\.getPartitions did not return within 1 s.*spark\.tsudf\.stallTimeout/,
  );
});

test('the columns may depend on the options, also in a self-join', async () => {
  expect(await spark.sql`FROM computed(names => 'a,bcd')`).toEqual([{ a: 1, bcd: 3 }]);
  await createView("name 'computed', names 'xy'");
  expect(await spark.sql`SELECT a.xy + b.xy AS sum FROM v a JOIN v b USING (xy)`).toEqual([
    { sum: 4 },
  ]);
});

test('a table keeps its options, can be cached, and can be dropped without its source', async () => {
  await spark.sql`CREATE TABLE three_numbers USING tsudf OPTIONS (name 'numbers', rowCount 3)`;
  await using other = await openSession();
  try {
    await spark.sql`CACHE TABLE three_numbers`;
    expect(await collectFirstColumn(spark.sql`SELECT sum(id) FROM three_numbers`)).toEqual([3n]);
    expect(await readEvents('getPartitions')).toHaveLength(1);
    await spark.sql`UNCACHE TABLE three_numbers`;
    expect(
      (await captureError(spark.sql`FROM three_numbers WITH (rowCount = 4)`)).message,
    ).toContain('cannot change the option');
    expect((await captureError(other.sql`FROM three_numbers`)).message).toContain(
      'no source or sink named numbers',
    );
  } finally {
    await other.sql`DROP TABLE three_numbers`;
  }
});

test('an option on a view of a source or a sink is rejected', async () => {
  await createView("name 'numbers', rowCount 3");
  await spark.sql`CREATE TEMPORARY VIEW outer_view AS FROM numbers(rowCount => 3)`;
  await spark.sql`CREATE TEMPORARY VIEW sink_view USING tsudf OPTIONS (name 'recorder')`;
  for (const sql of [
    'FROM v WITH (rowCount = 4)',
    'SELECT (SELECT count(*) FROM outer_view WITH (rowCount = 4))',
    "INSERT INTO sink_view WITH (failIn = 'write') VALUES (1)",
  ]) {
    expect((await captureError(spark.query(sql))).message).toMatch(
      /cannot set the option `(rowCount|failIn)` on \w+, which is a view of (numbers|recorder)/,
    );
  }
  await spark.sql`CREATE TEMPORARY VIEW other_view AS SELECT 1 AS id`;
  expect(await spark.sql`FROM other_view WITH (rowCount = 4)`).toEqual([{ id: 1 }]);
});

test.for([
  ["CREATE TABLE kept USING tsudf OPTIONS (name 'failing', method '', apiKey 's3same')", 'apiKey'],
  ["CREATE TABLE kept USING tsudf OPTIONS (name 'failing', url 'db://a:s3same@b')", 'url'],
  [
    `CREATE TABLE kept USING tsudf OPTIONS (name 'failing', headers '{"Cookie": "s3same"}')`,
    'headers',
  ],
  [
    "CREATE TABLE kept USING tsudf OPTIONS (name 'recorder', password 's3same') AS SELECT 1 id",
    'password',
  ],
  [
    "CREATE TABLE kept USING tsudf OPTIONS (name 'failing', method '') TBLPROPERTIES (apiKey 's3same')",
    'apiKey',
  ],
  ["CREATE VIEW kept AS FROM failing(headers => map('Authorization', 's3same'))", 'headers'],
  ["CACHE TABLE kept AS FROM failing(method => '', apiKey => 's3same')", 'apiKey'],
  [
    "CREATE FUNCTION kept() RETURNS TABLE RETURN WITH c AS (FROM failing(apiKey => 's3same')) FROM c",
    'apiKey',
  ],
])('%s is rejected', async ([sql, option]) => {
  const { message } = await captureError(spark.query(sql));
  expect(message).toContain(`would store the credential in the option \`${option}\``);
  expect(message).not.toContain('s3same');
});

test('a table may have the name of a secret', async () => {
  await spark.sql`CREATE TABLE named_secret USING tsudf OPTIONS (name 'failing', method '', secretName 'db')`;
  try {
    expect(await spark.sql`FROM named_secret`).toEqual([{ id: 1 }]);
  } finally {
    await spark.sql`DROP TABLE named_secret`;
  }
});

test('ALTER TABLE rejects a credential, only for a table of a source', async () => {
  await spark.sql`CREATE TABLE altered USING tsudf OPTIONS (name 'numbers', rowCount '1')`;
  await spark.sql`CREATE TABLE unrelated (id INT) USING parquet`;
  for (const clause of ['TBLPROPERTIES', 'SERDEPROPERTIES']) {
    const alter = (table) =>
      spark.query(`ALTER TABLE ${table} SET ${clause} ('apiKey' = 's3same')`);
    const { message } = await captureError(alter('altered'));
    expect(message).toContain('ALTER TABLE would store the credential in the option `apiKey`');
    expect(message).not.toContain('s3same');
    await alter('unrelated');
  }
  await spark.sql`DROP TABLE altered`;
  await spark.sql`DROP TABLE unrelated`;
});

test("a syntax error omits a source's arguments, and has its position", async () => {
  const { message } = await captureError(spark.query("SELECT id FROM failing(method 's3same' 1)"));
  expect(message).toMatch(/PARSE_SYNTAX_ERROR.*line 1, pos \d+.*SELECT id FROM failing\[secret]/s);
  expect(message).not.toContain('s3same');
});

test.for([
  ["FROM failnig(apiKey => 's3same', method => missing)", 'UNRESOLVED_COLUMN'],
  ["CREATE TEMP VIEW typo AS FROM failnig(apiKey => 's3same', a => missing)", 'UNRESOLVED_COLUMN'],
  ["FROM failing /* comment */ (method 's3same' 1)", 'PARSE_SYNTAX_ERROR'],
])('the error of %s omits the option', async ([sql, errorClass]) => {
  const { message } = await captureError(spark.query(sql));
  expect(message).toContain(errorClass);
  expect(message).not.toContain('s3same');
});

test("an option may be a struct's field", async () => {
  const query = spark.sql`SELECT count(*) AS n FROM numbers(rowCount => named_struct('a', 3).a)`;
  expect(await query).toEqual([{ n: 3n }]);
});

test("a command's formatted plan omits the options of a view that it reads", async () => {
  await using view = await spark.read({
    format: 'tsudf',
    options: { name: 'failing', method: 's3same' },
  });
  const [{ plan }] =
    await spark.sql`EXPLAIN FORMATTED CREATE TABLE copy USING parquet AS FROM ${view}`;
  expect(plan).toContain('tsudf(failing)');
  expect(plan).not.toContain('s3same');
});

test('the plan of CREATE TABLE omits its options', async () => {
  const [{ plan }] =
    await spark.sql`EXPLAIN CREATE TABLE kept USING tsudf OPTIONS (name 'failing', method 's3same')`;
  expect(plan).toContain('CreateTable');
  expect(plan).not.toContain('s3same');
});

test('credentials stay out of plans, errors and logs', async () => {
  const call = (method) => `FROM failing(method => '${method}', apiKey => 'k3y-s3same',
    url => 'db://ann:pa%24%24w0rd@example.com/x?sig=s1gn3d', headers => map('Authorization', 'Bearer h3ad3r-t0k3n'))`;
  const texts = [await explainQuery(spark, `EXTENDED ${call('none')}`)];
  for (const method of ['returns', 'getPartitions', 'read']) {
    const { message } = await captureError(spark.query(call(method)));
    expect(message).toContain('denied: [secret]');
    texts.push(message);
  }
  texts.push(
    ...(await collectFirstColumn(
      spark.sql`SELECT to_json(struct(*)) FROM tsudf_logs() WHERE udf = 'failing'`,
    )),
  );
  expect(texts.join('\n')).toContain('example.com/x');
  expect(texts.join('\n')).not.toMatch(/s3same|w0rd|s1gn3d|h3ad3r/);
});

test("the profile has the lines of a source's driver-side methods", async () => {
  await using session = await openSession({ 'spark.tsudf.profile': 'cpu' });
  await session.query('CREATE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT AS ?', [
    `import { t, udf } from 'tsudf';
    export const slow = udf.source({ returns: { id: t.int }, partition: t.int, run: {
      getPartitions() { for (const end = Date.now() + 200; Date.now() < end;); return []; },
      read: () => [],
    } });`,
  ]);
  await session.sql`FROM slow()`;
  expect(
    await session.sql`SELECT udf, line FROM tsudf_profile() WHERE symbol = 'getPartitions' AND query_id IS NOT NULL`,
  ).toEqual([{ udf: 'slow', line: 3 }]);
});

test('the example reads a paged API within its rate limit', async () => {
  const all = Array.from({ length: 950 }, (_, id) => ({
    id,
    title: `t${id}`,
    status: id % 10 ? 'closed' : 'open',
  }));
  // After 8 requests, the API rejects all others for a second.
  let [blockedUntil, acceptedCount, rejectedCount] = [0, 0, 0];
  await using api = await serveHttp(({ url, headers }, response) => {
    if (headers.authorization !== 'Bearer sesame') return void response.writeHead(401).end();
    if (acceptedCount === 8) [blockedUntil, acceptedCount] = [performance.now() + 1000, 0];
    if (performance.now() < blockedUntil) {
      rejectedCount++;
      return void response.writeHead(429, { 'retry-after': 1 }).end();
    }
    acceptedCount++;
    const { page, per_page, status } = Object.fromEntries(new URL(url, api.url).searchParams);
    const matches = all.filter((ticket) => !status || ticket.status === status);
    response.setHeader('x-total-pages', Math.ceil(matches.length / per_page));
    return matches.slice((page - 1) * per_page, page * per_page);
  });
  await spark.register(join(ROOT, 'udfs', 'tickets.ts'));
  const source = `tickets(url => '${api.url}', token => 'sesame', pageSize => 50)`;
  const countRequests = async (sql) => {
    const before = api.requests.length - rejectedCount;
    const values = await collectFirstColumn(spark.query(sql));
    return [values, api.requests.length - rejectedCount - before];
  };

  expect(await countRequests(`SELECT sum(id) FROM ${source}`)).toEqual([[450_775n], 20]);
  expect(rejectedCount).toBeGreaterThan(0);
  expect(
    await collectFirstColumn(
      spark.sql`SELECT sum(retries) FROM tsudf_stats() WHERE udf = 'tickets'`,
    ),
  ).toEqual([BigInt(rejectedCount)]);
  expect(await countRequests(`SELECT count(*) FROM ${source} WHERE status = 'open'`)).toEqual([
    [95n],
    3,
  ]);
  expect(await countRequests(`SELECT id FROM ${source} LIMIT 2`)).toEqual([[0n, 1n], 2]);
  const { message } = await captureError(
    spark.sql`FROM tickets(url => ${api.url}, token => 'wrong')`,
  );
  expect(message).toContain('401');
});
