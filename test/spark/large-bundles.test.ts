import { hash, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { registrationSql } from '../../src/client/index.ts';
import { encodeHeader, readDescription } from '../../src/modules/index.ts';
import { createPackageFiles, createSource } from '../packages/support.ts';
import { runTsudf } from '../support/process.ts';
import {
  captureError,
  collectFirstColumn,
  createTestDirectory,
  openFileSession,
  openSession,
} from '../support/spark.ts';

const CREATE = 'CREATE OR REPLACE TEMPORARY FUNCTIONS LANGUAGE TYPESCRIPT';
const spark = await openFileSession();
const callInEachTask = (session) =>
  collectFirstColumn(session.sql`SELECT DISTINCT f(string(id)) FROM range(0, 4, 1, 4)`);

/** Each project has other random data, so that no cache has its chunks. */
function createLargeProject(byteCount) {
  const data = randomBytes(byteCount);
  const directory = createTestDirectory({
    'package.json': '{}',
    ...createPackageFiles('large', {
      'index.js': `module.exports = require('crypto').hash('sha256', require('fs').readFileSync(__dirname + '/data'));`,
      data,
    }),
  });
  const path = join(directory, 'main.ts');
  const save = (prefix) =>
    writeFileSync(path, createSource(`'${prefix}' + hash`, `import hash from 'large';`));
  save('');
  return { directory, path, save, dataHash: hash('sha256', data) };
}

const [registered, source, built, embedded] = [13, 1, 5, 1].map((size) =>
  createLargeProject(size * 2 ** 20),
);
await runTsudf(['build', 'main.ts', '-o', 'bundle.js'], { cwd: built.directory });
const bundle = readFileSync(join(built.directory, 'bundle.js'));

test('register() uploads in parts, and after an edit a new session sends only the code', async () => {
  const register = async (session) => {
    const reports = [];
    await session.register(registered.path, {
      onUploadProgress: (...report) => reports.push(report),
    });
    return reports;
  };
  const reports = await register(spark);
  expect(reports.map(([sent, total]) => Math.round((13 * sent) / total))).toEqual([0, 8, 13]);
  expect(await callInEachTask(spark)).toEqual([registered.dataHash]);
  registered.save('edited ');
  await using other = await openSession();
  expect((await register(other))[0][1]).toBeLessThan(2000);
  expect(await callInEachTask(other)).toEqual([`edited ${registered.dataHash}`]);
});

test.each([
  [
    'a missing line',
    bundle.subarray(0, bundle.lastIndexOf('\n// ') + 1),
    /is truncated: it lacks 1 line/,
  ],
  ['a changed byte', Buffer.from(bundle).fill('*', 3e6, 3e6 + 1), /is corrupt on line 3/],
  [
    'an excessive size',
    createOversizedHeader(),
    /unpacks to \d+ bytes, and the limit is 1073741824/,
  ],
])('FROM refuses a bundle with %s', async (_, bytes, message) => {
  const path = join(built.directory, 'invalid.js');
  writeFileSync(path, bytes);
  expect((await captureError(spark.query(`${CREATE} FROM ?`, [path]))).message).toMatch(message);
});

test('FROM takes a large bundle or its source, and AS takes its text', async () => {
  await spark.query(`${CREATE} FROM ?`, [join(built.directory, 'bundle.js')]);
  expect(await callInEachTask(spark)).toEqual([built.dataHash]);
  await spark.query(`${CREATE} FROM ?`, [source.path]);
  expect(await callInEachTask(spark)).toEqual([source.dataHash]);
  await spark.query(await registrationSql(embedded.path, { replace: true }));
  expect(await callInEachTask(spark)).toEqual([embedded.dataHash]);
  await spark.register(bundle, { replace: true });
  expect(await callInEachTask(spark)).toEqual([built.dataHash]);
});

function createOversizedHeader() {
  const description = readDescription(bundle);
  description.contents.packages.size = 2n ** 63n;
  return encodeHeader(description);
}
