// The commands and usage errors that need no Spark.
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createDirectoryWith, ROOT, runTsudf } from '../support/process.ts';

const createModuleSource = (body, imports = '') => `import { t, udf } from 'tsudf';${imports}
export const twice = udf.scalar({
  args: [t.int],
  returns: t.int,
  run: (x) => ${body},
});
`;

function createProject(files) {
  const directory = createDirectoryWith(files);
  mkdirSync(join(directory.path, 'node_modules'));
  symlinkSync(ROOT, join(directory.path, 'node_modules', 'tsudf'));
  return directory;
}

describe('check', () => {
  test('reports each error with its file and line', async () => {
    using directory = createProject({
      'good one.ts': createModuleSource('x * 2'),
      'type.ts': createModuleSource('`${x}`'),
      'import.ts': createModuleSource('f(x)', "\nimport f from 'no-such-package';"),
      'signature.ts': createModuleSource('x').replace('[t.int]', '[t.int, t.decimal(99, 0)]'),
    });
    const files = ['type.ts', 'import.ts', 'signature.ts', 'good one.ts'];
    const { code, stdout, stderr } = await runTsudf(['check', ...files], { cwd: directory.path });
    expect(stderr).toMatch(/type\.ts:5:\d+: .*'string' is not assignable/s);
    expect(stderr).toMatch(/import\.ts:2:\d+.*no-such-package/s);
    expect(stderr).toMatch(/signature\.ts:3/);
    expect([code, stdout]).toEqual([1, 'good one.ts: no errors in twice\n']);
  });

  test('accepts extensions in any letter case, also in imports', async () => {
    const imports = `import { a } from './lib/a.Mts'; import { b } from './lib/b';
      import c from './c.JSON'; const directory: string = String(import.meta.url);`;
    using directory = createProject({
      'good.TS': createModuleSource('x + a + b + c.n + directory.length', imports),
      'lib/a.Mts': "import { d } from './d.ts'; export const a: number = d;",
      'lib/b.TS': 'export const b: number = 1;',
      'lib/d.ts': 'export const d: number = 1;',
      'c.JSON': '{ "n": 1 }',
      'bad.Ts': createModuleSource('`${x}`'),
    });
    const { stdout, stderr } = await runTsudf(['check', 'good.TS', 'bad.Ts'], {
      cwd: directory.path,
    });
    expect(stdout + stderr).toMatch(/^good\.TS: no errors in twice\ntsudf: bad\.Ts:5:/);
    expect(readdirSync(directory.path).filter((name) => name.startsWith('.'))).toEqual([]);
  });

  test("uses the project's tsconfig.json, even if it does not include the module", async () => {
    const compilerOptions = { module: 'preserve', noUnusedParameters: true, skipLibCheck: true };
    using directory = createProject({
      'tsconfig.json': JSON.stringify({ compilerOptions, include: ['web'] }),
      'udfs/a.ts': createModuleSource('2'),
    });
    const { code, stderr } = await runTsudf(['check', 'udfs/a.ts'], { cwd: directory.path });
    expect([code, stderr]).toEqual([1, expect.stringContaining("udfs/a.ts:5:9: TS6133: 'x'")]);
    expect(readdirSync(directory.path).sort()).toEqual(['node_modules', 'tsconfig.json', 'udfs']);
  });
});

describe('build', () => {
  test('produces the same bytes in any directory', async () => {
    const files = {
      'a.ts': createModuleSource('f(x)', "import { f } from './f.ts';"),
      'f.ts': 'export const f = (x) => x;',
    };
    using firstDirectory = createDirectoryWith(files);
    using secondDirectory = createDirectoryWith(files);
    await runTsudf(['build', 'a.ts', '-o', 'out/a.js'], { cwd: firstDirectory.path });
    const { stdout } = await runTsudf(['build', 'a.ts'], { cwd: secondDirectory.path });
    expect(stdout).toMatch(/^\/\/ tsudf bundle /);
    expect(readFileSync(join(firstDirectory.path, 'out/a.js'), 'utf8')).toBe(stdout);
  });

  test('redirects top-level console output, and exits despite a top-level timer', async () => {
    using directory = createDirectoryWith({
      'a.ts': createModuleSource('x', "console.log('hi'); setInterval(() => {}, 99);"),
    });
    expect(await runTsudf(['build', 'a.ts'], { cwd: directory.path })).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^\/\/ tsudf bundle /),
      stderr: 'hi\n',
    });
  });

  test('replaces a bundle, but no other file', async () => {
    using directory = createDirectoryWith({ 'a.ts': createModuleSource('x') });
    const buildTo = (output) => runTsudf(['build', 'a.ts', '-o', output], { cwd: directory.path });
    expect([(await buildTo('a.js')).code, (await buildTo('a.js')).code]).toEqual([0, 0]);
    expect((await buildTo('a.ts')).stderr).toContain('a.ts exists and is not a bundle');
    expect(readFileSync(join(directory.path, 'a.ts'), 'utf8')).toBe(createModuleSource('x'));
  });
});

test('jar prints an existing path for each supported Spark version', async () => {
  for (const version of ['4.2.1', '4.3']) {
    const path = (await runTsudf(['jar', '--spark', version])).stdout.trim();
    expect([existsSync(path), path]).toEqual([true, expect.stringContaining(version.slice(0, 3))]);
  }
});

test.each([
  [['jar', '--spark', '3.5'], 1, 'Spark 3.5 is not supported. tsudf runs on Spark 4.3 and 4.2.'],
  [['sql', 'missing.ts', '-e', 'SELECT 1'], 1, 'There is no file'],
  [['sql', 'broken.ts', '-e', 'SELECT 1'], 1, 'broken.ts:5'],
  [['sql', '-f', 'missing.sql'], 1, 'Cannot read missing.sql: there is no such file.'],
  [['sql', '-f', 'utf16.sql'], 1, 'utf16.sql is not UTF-8'],
  [['sql', '-e', 'SELECT 1', '--remote', 'host:1'], 1, 'sc://HOST:PORT'],
  [['sql', '-e', 'SELECT 1', '-f', 'a.sql'], 2, 'cannot be used with'],
  [['sql', '--format', 'xml'], 2, 'table, vertical, json, csv'],
  [['sql', '--conf', 'key'], 2, 'key=value'],
  [['sql', '--watch'], 2, '--watch needs -e or -f'],
])('%j exits with %i', async (args, code, message) => {
  using directory = createDirectoryWith({
    'broken.ts': createModuleSource('x +* 2'),
    'utf16.sql': Buffer.from('\ufeffSELECT 1', 'utf16le'),
  });
  const result = await runTsudf(args, { cwd: directory.path });
  expect(result).toMatchObject({ code, stdout: '', stderr: expect.stringContaining(message) });
});

test.each([
  ['-c', 'spark.tsudf.secret.a s3cr3t'],
  ['--config=spark.tsudf.secret.a=s3cr3t'],
  ['spark.tsudf.secret.a=s3cr3t'],
  ['SET spark.tsudf.secret.a = s3cr3t'],
  ['--secret', 'a=s3cr3t'],
  ['--secret=a=s3cr3t'],
])('a usage error does not repeat the secret in %s %s', async (...args) => {
  const { code, stderr } = await runTsudf(['sql', ...args]);
  expect([code, stderr]).toEqual([2, expect.stringContaining('…')]);
  expect(stderr).not.toContain('s3cr3t');
});
