// Creates the plugin's requests for the functions in fixtures/, which map one string to another.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { join } from 'node:path';
import { create, fromBinary, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import { createReader, createWriter } from '../../src/converters/index.ts';
import {
  decodeBatch,
  encodeBatch,
  encodeSchema,
  readBatchMetadata,
} from '../../src/arrow/index.ts';
import {
  CompileArgumentsSchema,
  InitResultSchema,
  StreamParametersSchema,
} from '../../src/generated/tsudf/stream_pb.ts';
import { CLI } from '../support/process.ts';
import {
  CANCEL,
  type ClientStream,
  createDataRequest,
  type WorkerClient,
  FINISH,
  createInit,
  type StreamResponse,
  type Request,
} from './client.ts';

const stringType = { kind: 'string', nullable: true } as const;
const fields = [{ name: '_0', type: stringType }];
export const schemas = { inputSchema: encodeSchema(fields), outputSchema: encodeSchema(fields) };
export const FIXTURE = join(import.meta.dirname, 'fixtures/functions.ts');

export type ParameterFields = Omit<MessageInitShape<typeof StreamParametersSchema>, '$typeName'>;

export function buildFixture(): Uint8Array {
  return execFileSync(process.execPath, [CLI, 'build', FIXTURE]);
}

export function createBatch(...values: string[]): Uint8Array {
  const writer = createWriter(stringType);
  for (const value of values) writer.write(value);
  return encodeBatch({ length: values.length, columns: [writer.finish()] });
}

/** Returns a DataRequest with a row for each of `values`. */
export function createRows(...values: string[]): Request {
  return createDataRequest(createBatch(...values));
}

export function readValues(responses: StreamResponse[]): string[] {
  return getBatches(responses).flatMap((message) => {
    const { length, columns } = decodeBatch(message, fields);
    const read = length > 0 ? createReader(stringType, columns[0]!) : () => '';
    return Array.from({ length }, (_, row) => read(row) as string);
  });
}

export function readLogs(responses: StreamResponse[]) {
  return getBatches(responses).flatMap((message) => readBatchMetadata(message)?.report?.logs ?? []);
}

export function readInitResult({ data = new Uint8Array() }: StreamResponse) {
  return fromBinary(InitResultSchema, data);
}

export function createParameterizedInit(
  parameters: ParameterFields,
  payload: Uint8Array = new Uint8Array(),
): Request {
  const message = create(StreamParametersSchema, {
    version: 2,
    sessionKey: 'session',
    ...parameters,
  });
  const encoded = toBinary(StreamParametersSchema, message);
  return createInit({ ...schemas, udf: { format: 'tsudf', payload }, parameters: encoded });
}

export function createCompileInit(source: Uint8Array, sourceName: string): Request {
  const moduleHash = hash('sha256', source);
  const options = toBinary(CompileArgumentsSchema, create(CompileArgumentsSchema, { sourceName }));
  const value = { method: 'compile', moduleHash, arguments: options };
  const blobs = [{ hash: moduleHash, size: BigInt(source.length), attached: true }];
  return createParameterizedInit({ request: { case: 'control', value }, blobs }, source);
}

export interface CallOptions extends ParameterFields {
  /** Whether the bundle is in the payload, is only listed, or is expected to be served. */
  blob?: 'attached' | 'listed' | 'served';
}

export function createCallInit(
  bundle: Uint8Array,
  name: string,
  options: CallOptions = {},
): Request {
  const { blob = 'attached', ...parameters } = options;
  const moduleHash = hash('sha256', bundle);
  const attached = blob === 'attached';
  const inputs = [{ source: { case: 'column', value: 0 } } as const];
  const blobs =
    blob === 'served' ? [] : [{ hash: moduleHash, size: BigInt(bundle.length), attached }];
  const calls = [{ moduleHash, exportName: name, sqlName: name, inputs }];
  const request = { case: 'stages', value: { stages: [{ calls, ...schemas }] } } as const;
  return createParameterizedInit({ request, blobs, ...parameters }, attached ? bundle : undefined);
}

/** Runs a stream with one batch of `values`, to its end. */
export async function runStream(client: WorkerClient, init: Request, ...values: string[]) {
  const stream = client.openStream(init);
  const initResponse = await stream.next();
  stream.send(...(initResponse.errorKind ? [CANCEL] : [createRows(...values), FINISH]));
  const responses = [initResponse, ...(await stream.readToEnd())];
  return {
    responses,
    values: readValues(responses),
    error: responses.find(({ errorKind }) => errorKind),
  };
}

/** Opens a stream, and waits for an InitResponse without an error. */
export async function startStream(client: WorkerClient, init: Request): Promise<ClientStream> {
  const stream = client.openStream(init);
  const { errorKind, message } = await stream.next();
  if (errorKind) throw new Error(message);
  return stream;
}

/** Sends `values`, if any, and Finish. Returns the remaining output, or throws the stream's error. */
export async function finishStream(stream: ClientStream, ...values: string[]): Promise<string[]> {
  if (values.length > 0) stream.send(createRows(...values));
  const responses = await stream.send(FINISH).readToEnd();
  const error = responses.find(({ errorKind }) => errorKind);
  if (error) throw new Error(error.message);
  return readValues(responses);
}

/** Returns the thread that runs the next stream of `sessionKey`. `bundle` is `buildFixture()`. */
export async function getThreadId(
  client: WorkerClient,
  bundle: Uint8Array,
  sessionKey = 'session',
) {
  const stream = await startStream(client, createCallInit(bundle, 'get_thread_id', { sessionKey }));
  const [pid, threadId] = (await finishStream(stream, ''))[0]!.split('/').map(Number);
  return { pid: pid!, threadId: threadId! };
}

function getBatches(responses: StreamResponse[]): Uint8Array[] {
  return responses.filter(({ kind }) => kind === 'data').map((response) => response.data!);
}
