// A profiled thread loads rewritten code. These tests call the worker directly, without Spark.
import { afterAll, expect, test } from 'vitest';
import { buildBundle } from '../../src/bundler/index.ts';
import { readBatchMetadata } from '../../src/arrow/index.ts';
import { ProfileMode } from '../../src/generated/tsudf/report_pb.ts';
import { createCallInit, runStream } from '../worker/requests.ts';
import { WorkerClient } from '../worker/client.ts';
import { startWorker } from '../worker/worker.ts';
import { loadFixture } from './fixtures.ts';

const { path, file, findLine } = loadFixture('syntax.ts');
const bundle = await buildBundle(path);
const worker = await startWorker();
const client = new WorkerClient(worker.address);
afterAll(() => worker[Symbol.asyncDispose]());

const callFunction = (name: string, profile: ProfileMode, rowCount = 1) =>
  runStream(
    client,
    createCallInit(bundle, name, { profile }),
    ...Array<string>(rowCount).fill('a1b2c3'),
  );

const readReports = (responses) =>
  responses
    .filter(({ kind }) => kind === 'data')
    .flatMap(({ data }) => readBatchMetadata(data)?.report ?? []);
const sumField = (entries, field) => entries.reduce((sum, entry) => sum + entry[field], 0);

test.for(['CPU', 'MEMORY'] as const)(
  '%s mode changes no result and no error line',
  async (mode) => {
    const { values } = await callFunction('use_all_syntax', ProfileMode.OFF);
    expect(JSON.parse(values[0]!)).toContainEqual(['one', 'two', 'three', 'disposed']);
    expect((await callFunction('use_all_syntax', ProfileMode[mode])).values).toEqual(values);
    const { error } = await callFunction('parse_invalid_json', ProfileMode[mode]);
    expect(error?.message).toContain(`${file}:${findLine('parse_invalid_json').line}:`);
  },
);

test.for([
  ['chain_methods', 'a link in a chain of methods', 60],
  ['compute_hash', "a call of one of Node's modules", 600],
  ['match_regex', 'a regular expression', 800],
] as const)('CPU time is attributed to the marked line of %s: %s', async ([name, , rowCount]) => {
  const { responses } = await callFunction(name, ProfileMode.CPU, rowCount);
  const lines = readReports(responses).flatMap((report) => report.lines);
  const sumCpuMs = (entries: typeof lines) => entries.reduce((sum, { cpuMs }) => sum + cpuMs, 0);
  const markedLines = lines.filter(({ frame }) => frame?.line === findLine(name).line);
  expect(sumCpuMs(markedLines) / sumCpuMs(lines)).toBeGreaterThan(0.5);
});

test.for([
  ['CPU', 'cpuMs', 'totalCpuMs', 400],
  ['MEMORY', 'allocatedBytes', 'totalAllocatedBytes', 20],
] as const)(
  'in %s mode, the line that calls a slow package has its cost',
  async ([mode, selfField, totalField, rowCount]) => {
    const { responses } = await callFunction('call_package', ProfileMode[mode], rowCount);
    const lines = readReports(responses).flatMap((report) => report.lines);
    const markedLines = lines.filter(
      ({ frame }) => frame.line === findLine('call_package').line && frame.file === file,
    );
    const totalCost = sumField(lines, selfField);
    // The marked line has two anonymous functions, of which one calls the other.
    expect(sumField(markedLines, totalField) / totalCost).toBeGreaterThan(0.5);
    expect(sumField(markedLines, totalField) / totalCost).toBeLessThan(1.001);
    expect(sumField(markedLines, selfField) / totalCost).toBeLessThan(0.35);
  },
);

test("a new thread's profile omits the profiler's start-up", async () => {
  const init = createCallInit(bundle, 'chain_methods', {
    profile: ProfileMode.MEMORY,
    sessionKey: 'new',
  });
  const stacks = readReports((await runStream(client, init, 'a')).responses).flatMap(
    (report) => report.stacks,
  );
  const overhead = stacks.filter(({ frames }) => frames[0].symbol === '(tsudf)');
  // Parsing and rewriting the module allocates several megabytes.
  expect(sumField(overhead, 'allocatedBytes')).toBeLessThan(1e6);
});
