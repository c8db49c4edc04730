// Compares real packages in a bundle with the same code in plain Node.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createDirectoryWith, runOrThrow, runTsudf } from '../support/process.ts';
import { createInit, WorkerClient } from '../worker/client.ts';
import { runStream, schemas } from '../worker/requests.ts';
import { startWorker } from '../worker/worker.ts';

const RUN_IN_NODE = `import { cases } from './cases.ts';
  const results = {};
  for (const [name, run] of Object.entries(cases)) results[name] = JSON.stringify(await run());
  console.log(JSON.stringify(results));`;
const resources = new AsyncDisposableStack();
let expected, report, client;

beforeAll(async () => {
  const { path: root } = resources.use(createDirectoryWith());
  const options = {
    cwd: join(root, 'project'),
    env: { TMPDIR: root, TSUDF_CACHE_DIR: join(root, 'cache') },
  };
  cpSync(join(import.meta.dirname, 'real'), options.cwd, { recursive: true });
  await runOrThrow('npm', ['ci', '--ignore-scripts', '--no-audit', '--prefer-offline'], options);
  const [output, build] = await Promise.all([
    runOrThrow(process.execPath, ['--input-type=module', '-e', RUN_IN_NODE], options),
    runTsudf(['build', 'functions.ts', '-o', '../bundle.js'], options),
  ]);
  [expected, report] = [JSON.parse(output), build.stderr];
  for (const name of ['project', 'cache']) rmSync(join(root, name), { recursive: true });
  if (build.code !== 0) throw new Error(report);
  const worker = resources.use(await startWorker([join(root, 'bundle.js')], { cwd: root }));
  client = resources.use(new WorkerClient(worker.address));
}, 600_000);
afterAll(() => resources.disposeAsync());

test('each package gives the same result as in Node, after its project is deleted', async () => {
  const actual = {};
  for (const name of Object.keys(expected)) {
    const init = createInit({ ...schemas, udf: { format: 'tsudf', name: 'run_case' } });
    const { values, error } = await runStream(client, init, name);
    actual[name] = error?.message ?? values[0];
  }
  expect(actual).toEqual(expected);
  expect(Object.keys(actual)).toHaveLength(13);
  expect(actual).toMatchObject({
    protobufjs: '"1152921504606846977"',
    'pdfjs-dist': '["Hello"]',
    pino: '"INFO: hello\\n"',
  });
});

test('the build reports the sizes of packages, and the platform of an addon', () => {
  expect(report).toMatch(/^Packages: [\d.]+ MB in \d+ packages\n +[\d.]+ MB {2}geo-tz@/m);
  expect(report).toMatch(new RegExp(`^ {2}sharp: .*${process.platform}-${process.arch}`, 'm'));
});
