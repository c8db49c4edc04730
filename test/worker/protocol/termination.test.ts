// How a stream of the base protocol ends early: by Cancel, an error or a shutdown.
import { describe, expect, test } from 'vitest';
import {
  CANCEL,
  createChunk,
  createDataRequest,
  createInit,
  FINISH,
  type Request,
  summarizeResponses,
  WorkerClient,
} from '../client.ts';
import { findFixtureLine } from '../expected-faults.ts';
import { createRows, readValues } from '../requests.ts';
import {
  client,
  createBaseInit,
  createChunkedInit,
  exchangeMessages,
  launchWorker,
  payload,
  payloadChunks,
  service,
} from './base-protocol.ts';

describe('Cancel', () => {
  test('before Init', async () =>
    expect(summarizeResponses(await exchangeMessages([CANCEL]))).toEqual(['cancel']));

  test('between chunks', async () => {
    expect(
      summarizeResponses(
        await exchangeMessages([createChunkedInit(), createChunk(payloadChunks[0]!), CANCEL]),
      ),
    ).toEqual(['cancel']);
  });

  test.each([[[CANCEL]], [[FINISH, CANCEL]]])('stops a running function', async (last) => {
    const responses = await exchangeMessages(
      [createBaseInit('never_resolve')],
      [createRows(''), ...last],
    );
    expect(summarizeResponses(responses)).toEqual(['init', 'cancel']);
  });

  test('that races with FinishResponse results in one terminator', async () => {
    const responses = await exchangeMessages([createBaseInit('to_upper')], [FINISH, CANCEL]);
    expect(summarizeResponses(responses).join()).toMatch(/^init,(finish|cancel)$/);
  });
});

test('a throw is a UserError, after the rows before it and the requests in flight are dropped', async () => {
  const responses = await exchangeMessages(
    [createBaseInit('throw_on_bad')],
    [createRows('ok', 'bad'), createRows('more'), FINISH],
  );
  expect(summarizeResponses(responses)).toEqual(['init', 'data', 'error:user', 'cancel']);
  expect(readValues(responses)).toEqual(['ok']);
  expect(responses[2]).toMatchObject({
    errorClass: 'RangeError',
    message: expect.stringMatching(
      `throw_on_bad.*${findFixtureLine('throw_on_bad')}.*invalid value`,
    ),
    traceback: expect.stringContaining(findFixtureLine('throw_on_bad')),
  });
});

describe('a ProtocolError', () => {
  test.each<[string, (Request | Buffer)[]]>([
    ['protocol version 99', [createBaseInit('to_upper', {}, { protocolVersion: 99 })]],
    ['data format 0', [createBaseInit('to_upper', {}, { dataFormat: 0 })]],
    ['data format 7', [createBaseInit('to_upper', {}, { dataFormat: 7 as 1 })]],
    ['no udf', [createInit({ udf: undefined })]],
    ['declares 5', [createBaseInit('to_upper', { payloadSize: 5n })]],
    ['CRC', [createChunkedInit({ payloadCrc32: 1 }), createChunk(payload, true)]],
    ['exceeds the limit', [createChunkedInit({ payloadSize: 2n ** 40n })]],
    ['PayloadChunk is empty', [createChunkedInit(), createChunk(new Uint8Array(), true)]],
    ['DataRequest came before Init', [createRows('a')]],
    ['Finish came before Init', [FINISH]],
    ['PayloadChunk came before Init', [createChunk(payload, true)]],
    ['DataRequest came before the last', [createChunkedInit(), createRows('a')]],
    ['second Init', [createChunkedInit(), createChunkedInit()]],
    ['malformed', [Buffer.from([0x0a, 0xff])]],
    ['empty', [{}]],
  ])('in InitResponse: %s', async (phrase, initRequests) => {
    const responses = await exchangeMessages(initRequests);
    expect(summarizeResponses(responses)).toEqual(['init:protocol', 'cancel']);
    expect(responses[0]!.message).toContain(phrase);
  });

  test.each<[string, Request[]]>([
    ['second Init', [createBaseInit('to_upper')]],
    ['PayloadChunk came after InitResponse', [createChunk(payload, true)]],
    ['DataRequest is empty', [createDataRequest(new Uint8Array())]],
    ['Arrow', [createDataRequest(Buffer.from('not a record batch'))]],
    ['DataRequest came after Finish', [createRows(''), FINISH, createRows('')]],
    ['Finish came after Finish', [createRows(''), FINISH, FINISH]],
  ])('in ErrorResponse: %s', async (phrase, laterRequests) => {
    const responses = await exchangeMessages([createBaseInit('never_resolve')], laterRequests);
    expect(summarizeResponses(responses)).toEqual(['init', 'error:protocol', 'cancel']);
    expect(responses[1]!.message).toContain(phrase);
  });

  test('in CancelResponse, when an error has already been sent', async () => {
    const stream = client.openStream(createBaseInit('fail_in_setup'));
    await stream.next();
    expect(summarizeResponses(await stream.send(createBaseInit('to_upper')).readToEnd())).toEqual([
      'cancel:protocol',
    ]);
  });

  test('when the requests end without Finish', async () => {
    const stream = client.openStream(createBaseInit('to_upper'));
    await stream.next();
    stream.call.end();
    expect(summarizeResponses([await stream.next(), await stream.next()])).toEqual([
      'error:protocol',
      'cancel',
    ]);
  });
});

describe('Manage', () => {
  async function startBusyWorker(name: string, argument: string) {
    const ownWorker = await launchWorker('--processes', '2');
    // Each connection goes to another process.
    const [busy, manager] = [1, 2].map(() => new WorkerClient(ownWorker.address, { service }));
    const stream = busy!.openStream(createBaseInit(name));
    await stream.next();
    return { ownWorker, busy: busy!, manager: manager!, stream: stream.send(createRows(argument)) };
  }

  test('responds while a function loops, and cancel_sessions ends its stream', async () => {
    const { ownWorker, busy, manager, stream } = await startBusyWorker('loop_forever', '');
    expect((await busy.manage({ case: 'heartbeat', value: {} })).case).toBe('heartbeat');
    const response = await manager.manage({ case: 'shutdown', value: { cancelSessions: true } });
    expect(response).toMatchObject({ case: 'shutdown', value: { sessionsSettled: true } });
    expect(summarizeResponses(await stream.readToEnd())).toEqual(['error:worker', 'cancel']);
    expect(await ownWorker.exited).toBe(0);
  });

  test('a shutdown without cancel_sessions lets streams finish, and the worker then exits', async () => {
    const { ownWorker, manager, stream } = await startBusyWorker('to_upper', 'a');
    const response = await manager.manage({ case: 'shutdown', value: {} });
    expect(response).toMatchObject({ case: 'shutdown', value: { sessionsSettled: false } });
    expect(readValues(await stream.send(createRows('b'), FINISH).readToEnd())).toEqual(['A', 'B']);
    expect(await ownWorker.exited).toBe(0);
  });
});
