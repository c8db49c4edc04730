// For any requests, the responses follow the protocol and the server process survives.
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { createBatch, buildFixture, createCallInit, getThreadId, readValues } from '../requests.ts';
import {
  CANCEL,
  createChunk,
  createDataRequest,
  WorkerClient,
  FINISH,
  summarizeResponses,
} from '../client.ts';
import { SEEDED } from '../../support/samples.ts';
import { startWorker } from '../worker.ts';

const bundle = buildFixture();
const worker = await startWorker(['--memory', '400m']);
const client = new WorkerClient(worker.address);
afterAll(() => worker[Symbol.asyncDispose]());

const init = createCallInit(bundle, 'to_upper', { blob: 'listed' });
const getThread = () => getThreadId(client, bundle);
const GRAMMAR = /^(init:protocol |init (data )*(error:protocol )?)?cancel$|^init (data )*finish$/;

test('requests in any order get well-formed responses, and only a valid order succeeds', async () => {
  const initialThread = await getThread();
  const requests = {
    init,
    chunk: createChunk(bundle, true),
    data: createDataRequest(createBatch('a')),
    finish: FINISH,
    cancel: CANCEL,
  };
  const steps = [...(Object.keys(requests) as (keyof typeof requests)[]), 'wait' as const];
  const valid = ['init', 'wait', 'data', 'data', 'finish'] as const;
  const scripts = fc.oneof(
    fc.array(fc.constantFrom(...steps), { maxLength: 6 }),
    fc.shuffledSubarray([...valid]),
    fc
      .array(fc.constantFrom(...steps), { maxLength: 4 })
      .map((tail) => [...valid.slice(0, 2), ...tail]),
  );
  const property = fc.asyncProperty(scripts, async (script) => {
    const stream = client.openStream();
    const responses = [];
    for (const [index, step] of script.entries()) {
      if (step !== 'wait') stream.send(requests[step]);
      else if (index === 1 && script[0] === 'init') responses.push(await stream.next());
    }
    stream.call.end();
    for (let response; (response = await stream.next()).kind !== 'end';) responses.push(response);
    const summary = summarizeResponses(responses).join(' ');
    expect(summary).toMatch(GRAMMAR);
    const sent = script.filter((step) => step !== 'wait');
    if (/^init,wait,(data,)*finish$/.test(script.join())) expect(summary).toMatch(/finish$/);
    if (summary.endsWith('finish')) {
      expect(sent.join()).toMatch(/^init,(data,)*finish/);
      expect(readValues(responses)).toEqual(Array(sent.indexOf('finish') - 1).fill('A'));
    } else if (!sent.includes('cancel')) expect(summary).toContain(':protocol');
  });
  await fc.assert(property, { ...SEEDED, numRuns: 200 });
  expect((await getThread()).pid).toBe(initialThread.pid);
});

test('a corrupt batch is rejected, or else processed as the valid batch that it has become', async () => {
  const initialThread = await getThread();
  const validBatch = createBatch('alpha', '', 'gamma');
  const offsets = fc.nat(validBatch.length - 1);
  const corruptBatches = fc.oneof(
    offsets.map((length) => validBatch.slice(0, length + 1)),
    fc
      .array(fc.tuple(offsets, fc.constantFrom(0, 1, 8, 0x7f, 0x80, 0xff)), {
        minLength: 1,
        maxLength: 3,
      })
      .map((edits) => edits.reduce((bytes, [index, byte]) => bytes.with(index, byte), validBatch)),
  );
  const property = fc.asyncProperty(corruptBatches, async (bytes) => {
    const stream = client.openStream(init);
    await stream.next();
    const responses = await stream.send(createDataRequest(bytes), FINISH).readToEnd();
    // Spark's strings can contain invalid UTF-8, so that is a user error and not a protocol error.
    if (responses.some(({ errorKind, message }) => errorKind === 'user' && /UTF-8/.test(message!)))
      return;
    expect(['init', ...summarizeResponses(responses)].join(' ')).toMatch(GRAMMAR);
    if (responses.at(-1)!.kind !== 'finish') return;
    // Arrow has no checksum, so corruption can produce another valid batch.
    const inputValues = readValues([{ kind: 'data', data: new Uint8Array(bytes) }]);
    expect(readValues(responses)).toEqual(inputValues.map((text) => text?.toUpperCase() ?? null));
  });
  await fc.assert(property, { ...SEEDED, numRuns: 200 });
  expect(await getThread()).toEqual(initialThread);
});

test('a message over the size limit is rejected', async () => {
  const { pid } = await getThread();
  const stream = client.openStream(Buffer.alloc(129 * 2 ** 20));
  await expect(stream.next()).rejects.toThrow('RESOURCE_EXHAUSTED');
  expect((await getThread()).pid).toBe(pid);
});
