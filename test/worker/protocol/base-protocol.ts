// Drives the built worker as Spark's built-in client does, with messages generated from Spark's
// .proto files. Each test file that imports this starts a worker.
import { afterAll } from 'vitest';
import { createInit, type Init, type Request, WorkerClient } from '../client.ts';
import { buildFixture, FIXTURE, schemas } from '../requests.ts';
import { startWorker } from '../worker.ts';
import { loadSparkProtos } from './spark-protos.ts';

export const service = (await loadSparkProtos()).getService(
  'org.apache.spark.udf.worker.UdfWorker',
)!;
export const launchWorker = (...args: string[]) =>
  startWorker(['--id', 'worker-1', '--connection', '{dir}/spark.sock', ...args]);
export const worker = await launchWorker(FIXTURE);
export const client = new WorkerClient(worker.address, { service });
afterAll(() => worker[Symbol.asyncDispose]());

export const payload = buildFixture();
export const payloadChunks = [
  payload.subarray(0, 100),
  payload.subarray(100, 900),
  payload.subarray(900),
];

/** Spark sends Python's format and eval type for every language. */
export const createBaseInit = (name: string, udf: object = {}, fields: Init = {}) =>
  createInit({
    ...schemas,
    udf: { payload, name, format: 'pickle', evalType: '100', ...udf },
    ...fields,
  });
export const createChunkedInit = (udf: object = {}) =>
  createBaseInit('to_upper', { payload: new Uint8Array(), ...udf }, { isChunkingPayload: true });

/** Sends `initRequests`, then `laterRequests` once InitResponse has arrived. */
export async function exchangeMessages(
  initRequests: (Request | Buffer)[],
  laterRequests?: (Request | Buffer)[],
) {
  const stream = client.openStream(...initRequests);
  const first = laterRequests ? [await stream.next()] : [];
  return [...first, ...(await stream.send(...(laterRequests ?? [])).readToEnd())];
}
