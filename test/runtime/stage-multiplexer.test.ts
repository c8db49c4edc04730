import { expect, test } from 'vitest';
import { encodeMetadataBatch, readBatchMetadata } from '../../src/arrow/index.ts';
import { AsyncQueue, TsudfError } from '../../src/common/index.ts';
import { StageMultiplexer } from '../../src/runtime/stage-multiplexer.ts';

/** Each stage echoes its batches, and throws `error` on a batch that has `flush` set. */
function startStages(error) {
  const input = new AsyncQueue();
  const startedStages = [];
  async function* runStage(index, batches) {
    startedStages.push(index);
    for await (const batch of batches) {
      if (readBatchMetadata(batch).flush) throw error;
      yield batch;
    }
  }
  const redact = (text) => text.replace('secret', '***');
  const responses = new StageMultiplexer({ stageCount: 2, runStage, redact }).run(input);
  const send = (metadata) => input.push(encodeMetadataBatch(metadata));
  const receive = async () => readBatchMetadata((await responses.next()).value);
  return { input, responses, startedStages, send, receive };
}

test("a function's error ends only its stage, which ignores input until a restart", async () => {
  const stages = startStages(new TsudfError('user', 'a secret'));
  stages.send({ stage: 1, flush: true });
  expect(await stages.receive()).toMatchObject({ stage: 1, error: { message: 'a ***' } });
  stages.send({ stage: 1 });
  stages.send({ stage: 0 });
  expect(await stages.receive()).toMatchObject({ stage: 0 });
  stages.send({ stage: 1, restart: true });
  expect(await stages.receive()).toMatchObject({ stage: 1, restart: true });
  stages.input.end();
  expect((await stages.responses.next()).done).toBe(true);
  expect(stages.startedStages).toEqual([1, 0, 1]);
});

test.for([
  [{ stage: 2 }, 'Stage 2 does not exist'],
  [{ stage: 0, flush: true }, 'a bug'],
])('any other error ends the stream: %j', async ([metadata, message]) => {
  const stages = startStages(new TsudfError('worker', 'a bug'));
  stages.send(metadata);
  await expect(stages.receive()).rejects.toThrow(message);
});
