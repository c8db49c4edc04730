import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  createDirectoryWith,
  ROOT,
  startCommand,
  startTsudf,
  runTsudf,
} from '../support/process.ts';
import { createEndlessQuery, sparkUrl } from '../support/spark.ts';
import { startOnTerminal } from '../support/terminal.ts';

const env = { SPARK_REMOTE: sparkUrl };
const runSql = (text, ...flags) => runTsudf(['sql', '-e', text, ...flags], { env });
const ENDLESS_QUERY = createEndlessQuery(1);

const GREET_SOURCE = `import { t, udf } from 'tsudf';
import { word } from './word.ts';
export const greet = udf.scalar({
  args: [t.string],
  returns: t.string,
  run(name) {
    if (name === '') throw new RangeError('nobody to greet');
    return \`\${word}, \${name}\`;
  },
});
`;
const createWordModule = (word) => `export const word = '${word}';`;

describe('output', () => {
  test('a table aligns wide characters, and escapes control characters', async () => {
    const { stdout } = await runSql(String.raw`SELECT * FROM VALUES
      ('日本語', 1.50), ('👩‍👩‍👧', -20), ('a\nb', NULL), ('\u001b[2J', 0) AS t(text, n)`);
    expect(stdout.split('\n')).toEqual([
      'text      │      n',
      '──────────┼───────',
      '日本語    │   1.50',
      '👩‍👩‍👧        │ -20.00',
      'a         │   NULL',
      'b         │       ',
      '\\u001b[2J │   0.00',
      '(4 rows)',
      '',
      '',
    ]);
  });

  test('JSON has numbers at full precision', async () => {
    const cases = [
      ['9223372036854775807L', '9223372036854775807'],
      ['12345678901234567890.123456789012345670BD', '12345678901234567890.123456789012345670'],
      ["array(0.1F, float('NaN'), -0.0F, NULL)", '[0.1,"NaN",-0.0,null]'],
      ["X'00FF'", '"AP8="'],
      ["TIMESTAMP'2020-01-01 00:00:00.000001+01:00'", '"2019-12-31T23:00:00.000001Z"'],
      [
        "struct(DATE'0001-01-01' AS d, INTERVAL '90' MINUTE AS i)",
        '{"d":"0001-01-01","i":"PT1H30M"}',
      ],
      ["map('__proto__', map(1L, '\"'))", '{"__proto__":[[1,"\\""]]}'],
      [
        'parse_json(\'{"n":[9007199254740993,0.1234567890123456789]}\')',
        '{"n":[9007199254740993,0.1234567890123456789]}',
      ],
      ['NULL', 'null'],
    ];
    const columns = cases.map(([expression], i) => `${expression} AS c${i}`);
    const { stdout, stderr } = await runSql(`SET a.b = c; SELECT ${columns}`, '--format', 'json');
    expect(stderr + stdout).toBe(`{${cases.map(([, json], i) => `"c${i}":${json}`)}}\n`);
  });

  const TEXT_QUERY = String.raw`SELECT -1 AS n, text AS ${'`=head`'} FROM VALUES (NULL), (''), (' 007'),
    ('a,"b"\r\n'), ('+15551234'), ('=1+1'), ('\'@x'), ('x;=1') AS t(text)`;

  test('CSV distinguishes NULL from an empty string, and escapes formulas', async () => {
    const { stdout, stderr } = await runSql(TEXT_QUERY, '--format', 'csv');
    const cells = ['', '""', '" 007"', '"a,""b""\r\n"', '+15551234', "'=1+1", "''@x", '"x;=1"'];
    expect(stdout).toBe(`n,'=head\n${cells.map((cell) => `-1,${cell}\n`).join('')}`);
    expect(stderr).toContain("prepended ' to 3 text value(s)");
    const raw = await runSql(TEXT_QUERY, '--format', 'csv', '--no-escape-formulas');
    expect(raw).toMatchObject({ stdout: stdout.replace(/,'/g, ','), stderr: '' });
  });

  test('a closed pipe ends the query without an error', async () => {
    using cli = startTsudf(['sql', '-e', 'FROM range(0, 3e6, 1, 300)', '--format', 'csv'], { env });
    cli.child.stdout.once('data', () => cli.child.stdout.destroy());
    expect(await cli.exited).toMatchObject({ code: 0, stderr: '' });
  });

  test.for(['sql', 'sql --watch'])('a full disk fails %s', async (subcommand) => {
    const command = `node dist/cli.js ${subcommand} -e "SELECT 1" >/dev/full`;
    using cli = startCommand('sh', ['-c', command], { cwd: ROOT, env });
    const { code, stderr } = await cli.exited;
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^tsudf: Cannot write.*no space/)]);
  });
});

describe('scripts', () => {
  test('run with a BOM, CRLF and spaces in paths, and stop at the first failure', async () => {
    const toWindowsText = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
    using directory = createDirectoryWith({
      'my udfs/greet.ts': toWindowsText(GREET_SOURCE),
      'my udfs/word.ts': toWindowsText(createWordModule('Hello')),
      'my query.sql': toWindowsText(
        "-- it's a test;\nSELECT greet('a;\nb') AS g;\nSELECT greet('');\nSELECT 3",
      ),
    });
    const args = ['sql', 'my udfs/greet.ts', '-f', 'my query.sql', '--format', 'json'];
    const { code, stdout, stderr } = await runTsudf(args, { env, cwd: directory.path });
    expect(stderr).toMatch(/^tsudf: my query.sql:4: .*greet.*nobody to greet.*greet\.ts:7/s);
    expect([code, stdout]).toEqual([1, '{"g":"Hello, a;\\nb"}\n']);
  });

  test('run in the order of the arguments', async () => {
    using directory = createDirectoryWith({
      'a.sql': 'SELECT 1 AS a',
      'b.sql': '\nSELECT nothing',
    });
    const args = ['sql', '-f', 'a.sql', '-f', 'b.sql', '--format', 'json'];
    const { stdout, stderr } = await runTsudf(args, { env, cwd: directory.path });
    expect(stdout + stderr).toMatch(/^\{"a":1\}\ntsudf: b.sql:2: /);
    const fromArguments = await runSql('SELECT 1 AS a', '-e', 'SELECT 2 AS b', '--format', 'json');
    expect(fromArguments.stdout).toBe('{"a":1}\n{"b":2}\n');
  });

  test('are split where Spark would split them', async () => {
    const values = ['s3a://bucket/*.csv', "it's", 'a--b', '$$', '"', "'quoted'"];
    const input = `${values.map((value, i) => `SET k${i}=${value}; SET k${i};`).join(' ')}
      SET path=s3a://bucket/*.csv; SET path; SET k = \`a;b\`; SET k;
      CREATE TEMPORARY FUNCTION one() RETURNS INT LANGUAGE TYPESCRIPT AS $1$ const n = 1; return n $1$;
      BEGIN DECLARE begin INT DEFAULT 2; SELECT /*+ COALESCE(1) */* FROM (SELECT one() + begin value); END;`;
    const { stdout, stderr } = await runTsudf(['sql', '--format', 'json'], { env, input });
    expect(stderr).toBe('');
    const rows = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).value);
    expect(rows).toEqual([...values, 's3a://bucket/*.csv', 'a;b', 3]);
  });

  test('accept modules whose extension is in any letter case', async () => {
    using directory = createDirectoryWith({
      'greet.TS': GREET_SOURCE.replace('word.ts', 'word.Mts'),
      'word.Mts': createWordModule('Hi'),
    });
    const script = `CREATE TEMPORARY FUNCTIONS PREFIX 'from_' LANGUAGE TYPESCRIPT
      FROM '${directory.path}/greet.TS'; SELECT greet('a') || from_greet('b') AS g`;
    const { stdout, stderr } = await runSql(
      script,
      join(directory.path, 'greet.TS'),
      '--format',
      'json',
    );
    expect(stderr + stdout).toBe('{"g":"Hi, aHi, b"}\n');
  });

  test('come from stdin, with settings', async () => {
    const args = ['sql', '--format', 'csv', '-c', 'spark.sql.session.timeZone=Asia/Tokyo'];
    const { stdout } = await runTsudf(args, { env, input: 'SELECT current_timezone() AS zone' });
    expect(stdout).toBe('zone\nAsia/Tokyo\n');
  });

  test('bind --param as text or as JSON', async () => {
    const parameters = [
      "text=a=b'; :n ${env:HOME}",
      'zip=01234',
      'zone=Asia/Tokyo',
      'n:=2',
      'exact:=[9007199254740993, 0.1]',
      'none:=null',
    ];
    const script = `SET spark.sql.session.timeZone = :zone;
      SELECT :text t, :zip z, :exact e, :none n, current_timezone() c FROM range(5) LIMIT :n OFFSET 4`;
    const flags = parameters.flatMap((parameter) => ['--param', parameter]);
    const { stdout, stderr } = await runSql(script, '--format', 'json', ...flags);
    expect(stderr + stdout).toBe(
      '{"t":"a=b\'; :n ${env:HOME}","z":"01234","e":[9007199254740993.0,0.1],"n":null,"c":"Asia/Tokyo"}\n',
    );
    const invalid = await runSql('SELECT :n', '--param', 'n:=two');
    expect([invalid.code, invalid.stderr]).toEqual([2, expect.stringContaining('n is not JSON')]);
  });

  test('from build --sql register the functions', async () => {
    using directory = createDirectoryWith({
      'greet.ts': GREET_SOURCE,
      'word.ts': createWordModule('$bundle$ ${x};'),
    });
    const built = await runTsudf(['build', 'greet.ts', '--sql'], { cwd: directory.path });
    const input = `${built.stdout} SELECT greet('you') AS g`;
    const { stdout, stderr } = await runTsudf(['sql', '--format', 'json'], { env, input });
    expect(stderr + stdout).toBe('{"g":"$bundle$ ${x};, you"}\n');
  });

  test('run again when a file or its import changes, also after an error', async () => {
    using directory = createDirectoryWith({ 'udfs/greet.ts': GREET_SOURCE });
    const args = ['sql', 'udfs/greet.ts', '-e', "SELECT greet('you')", '--watch'];
    using cli = startTsudf(args, { env, cwd: directory.path });
    await expect.poll(() => cli.output.stderr).toMatch(/Could not resolve.*Waiting/s);
    writeFileSync(join(directory.path, 'udfs/word.ts'), createWordModule('Hello'));
    await expect.poll(() => cli.output.stdout).toContain('Hello, you');
    writeFileSync(join(directory.path, 'udfs/word.ts'), createWordModule("'"));
    await expect.poll(() => cli.output.stderr).toContain('word.ts:1');
    writeFileSync(join(directory.path, 'udfs/word.ts'), createWordModule('Howdy'));
    await expect.poll(() => cli.output.stdout).toContain('Howdy, you');
    cli.child.kill('SIGINT');
    expect((await cli.exited).code).toBe(0);
  });
});

describe('on a terminal', () => {
  const startWithCache = (args, cache) => startOnTerminal(args, { ...env, TSUDF_CACHE_DIR: cache });

  test('the prompt continues after errors and Ctrl-C, and its history omits secrets', async () => {
    using cache = createDirectoryWith();
    using first = await startWithCache([], cache.path);
    await first.type('', 'tsudf> ');
    await first.type('SELECT nothing\r', '-> ');
    await first.type(';\r', /UNRESOLVED_COLUMN.*tsudf> /s);
    await first.type(`${ENDLESS_QUERY};\r`, '░ 0/1 tasks');
    await first.type('\x03', /interrupted.*tsudf> /s);
    await first.type('SELECT 6 * 7;\r', /42.*tsudf> /s);
    await first.type('SET spark.tsudf.secret.key = s3cr3t;\r', 'tsudf> ');
    await first.type('\x04', '');
    expect((await first.exited).code).toBe(0);

    using second = await startWithCache([], cache.path);
    await second.type('', 'tsudf> ');
    await second.type('\x1b[A', 'SELECT 6 * 7;');
  });

  test('the prompt completes names, limits rows and changes its format', async () => {
    using directory = createDirectoryWith({
      'greet.ts': GREET_SOURCE,
      'word.ts': createWordModule('Hi'),
    });
    using prompt = await startWithCache([join(directory.path, 'greet.ts')], directory.path);
    // Readline completes only at a tab that ends a chunk of input.
    const complete = async (keys, expected) => {
      // If Spark is slow, a completion times out, and needs another tab.
      using _retries = setInterval(() => prompt.child.stdin.write('\t'), 5000);
      await prompt.type(`${keys}\t`, expected);
    };
    await prompt.type('', 'tsudf> ');
    await prompt.type(
      "CREATE TEMP VIEW visitors AS SELECT 'Ann' AS first_name, 6 * 7 AS age;\r",
      'tsudf> ',
    );
    await complete('FROM visit', 'ors');
    await complete(' sele', 'ct');
    await complete(' gree', 't');
    await complete('(first_n', 'ame');
    await prompt.type(') AS g, age;\r', /Hi, Ann │ +42.*tsudf> /s);
    await complete('.form', 'at');
    await prompt.type(' vertical\r', 'tsudf> ');
    await prompt.type('FROM visitors;\r', /first_name │ Ann\s+age {8}│ 42.*tsudf> /s);
    // Spark would buffer this whole partition, were the limit not in the plan.
    await prompt.type(
      'FROM range(0, 1e12, 1, 1);\r',
      /id │ 99\s+\(100 rows\).*more than 100 rows.*tsudf> /s,
    );
    await prompt.type('.limit 2\r', 'tsudf> ');
    await prompt.type('SHOW FUNCTIONS;\r', /\(2 rows\).*more than 2 rows.*tsudf> /s);
    await prompt.type('.limit off\r', 'tsudf> ');
    await prompt.type('FROM range(101);\r', /\(101 rows\).*tsudf> /s);
  });

  test('Ctrl-C exits a script with code 130', async () => {
    using cache = createDirectoryWith();
    using cli = await startWithCache(['-e', ENDLESS_QUERY], cache.path);
    await cli.type('', '0/1 tasks');
    await cli.type('\x03', 'interrupted');
    expect((await cli.exited).code).toBe(130);
  });
});
