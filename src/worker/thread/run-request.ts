// Runs a `StreamRequest` in the current thread.
import type { CompileOptions } from '../../bundler/index.ts';
import { createProtocolError, NO_CALL, SharedStateIndex, TsudfError } from '../../common/index.ts';
import type { ControlRequest, StageList } from '../../generated/tsudf/stream_pb.ts';
import { computeHash, isBundle } from '../../modules/index.ts';
import {
  type BaseProtocolCall,
  type Execution,
  type ExecutionHost,
  openExecution,
} from '../../runtime/index.ts';
import { CONTROL_METHODS, type ControlMethod } from '../control-methods.ts';
import type { BatchTransport } from '../ipc/stream-port.ts';
import type { StreamRequest } from '../ipc/stream-request.ts';
import { collectGarbageIfNeeded } from './garbage-collection.ts';
import type { ProcessConnection } from './process-connection.ts';
import { SharedMemoryTransport } from './shared-memory-transport.ts';
import { TaskSequence } from './task-sequence.ts';

/** Runs `action` with the telemetry and the error handling of one task. */
export type TaskRunner = (action: (host: ExecutionHost) => Promise<void>) => Promise<void>;

export interface RequestContext {
  request: StreamRequest;
  host: ExecutionHost;
  port: ProcessConnection['port'];
  getBlob(hash: string): Uint8Array;
  /** Turns source text or a bundle into a bundle that lists its functions. This loads the module. */
  compile(source: Uint8Array, options: CompileOptions): Promise<Uint8Array>;
}

/** The server process sends each blob to a thread once, and a later stream may need it again. */
const blobs = new Map<string, Uint8Array>();
/** The bundle of each base-protocol payload that this thread has run, by the payload's hash. */
const payloadBundles = new Map<string, { moduleHash: string; bundle: Uint8Array }>();

export function retainBlobs(newBlobs: ReadonlyMap<string, Uint8Array>): void {
  for (const [hash, bytes] of newBlobs) blobs.set(hash, bytes);
}

export function runRequest(
  request: StreamRequest,
  connection: ProcessConnection,
  runTask: TaskRunner,
): Promise<void> {
  const { port } = connection;
  const { operation } = request;
  if (operation.case === 'stages') return runStages(operation.value, request, port, runTask);
  const compile: RequestContext['compile'] = async (source, options) => {
    const { compileBundle } = await import('../../bundler/index.ts');
    return compileBundle(source, options, (...args) => connection.transpile(...args));
  };
  return runTask((host) => {
    const context = { request, host, port, getBlob, compile };
    return operation.case === 'base'
      ? runBaseProtocolCall(operation.value, context)
      : runControlRequest(operation.value, context);
  });
}

async function runStages(
  calls: StageList,
  request: StreamRequest,
  port: ProcessConnection['port'],
  runTask: TaskRunner,
): Promise<void> {
  using sharedMemory =
    request.sharedMemory && SharedMemoryTransport.open(request.sharedMemory, port);
  // InitResponse precedes loading, so that batches arrive meanwhile and a slow setup's logs are sent.
  port.post({ type: 'opened', result: { sharedMemoryAccepted: sharedMemory !== undefined } });
  const tasks = new TaskSequence(sharedMemory ?? port);
  let taskRequest = { ...request, calls, getBlob };
  for (;;) {
    await runTask(async (host) => {
      const execution = await openExecution(taskRequest, host);
      // A loaded module is never unloaded, so no call needs its bundle again.
      for (const { moduleHash } of calls.stages.flatMap((stage) => stage.calls))
        blobs.delete(moduleHash);
      await processBatches(execution, tasks);
    });
    const taskContext = await tasks.startNextTask();
    if (!taskContext) return;
    taskRequest = { ...taskRequest, taskContext, replacedModules: [] };
  }
}

async function runBaseProtocolCall(
  { moduleHash: payloadHash, name }: BaseProtocolCall,
  { request, host, port, compile }: RequestContext,
): Promise<void> {
  if (!payloadBundles.has(payloadHash)) {
    const payload = getBlob(payloadHash);
    const bundle = isBundle(payload)
      ? payload
      : await runWithStallTimeout(host, () => compile(payload, { sourceName: 'payload.ts' }));
    payloadBundles.set(payloadHash, { moduleHash: computeHash(bundle), bundle });
  }
  const { moduleHash, bundle } = payloadBundles.get(payloadHash)!;
  const calls = { moduleHash, name };
  const execution = await openExecution({ ...request, calls, getBlob: () => bundle }, host);
  port.post({ type: 'opened', result: { emptyBatch: execution.encodeEmptyBatch() } });
  await processBatches(execution, port);
}

async function runControlRequest(request: ControlRequest, context: RequestContext): Promise<void> {
  const { host, port } = context;
  const { run } = CONTROL_METHODS.get(request.method) as ControlMethod & { runsIn: 'thread' };
  try {
    const controlResult = await runWithStallTimeout(host, () => run(request, context));
    port.post({ type: 'opened', result: { controlResult } });
  } catch (thrown) {
    throw TsudfError.from(thrown).redact(host.observer.redact);
  }
}

async function processBatches(execution: Execution, transport: BatchTransport): Promise<void> {
  for await (const response of execution.run(transport.receiveBatches())) {
    await transport.sendBatch(response);
    collectGarbageIfNeeded();
  }
}

/** Marks `action` as a running call, so that the watchdog kills the thread if `action` stalls. */
async function runWithStallTimeout<T>(
  { state }: ExecutionHost,
  action: () => Promise<T>,
): Promise<T> {
  Atomics.store(state, SharedStateIndex.call, 0);
  try {
    return await action();
  } finally {
    Atomics.store(state, SharedStateIndex.call, NO_CALL);
  }
}

function getBlob(hash: string): Uint8Array {
  const bytes = blobs.get(hash);
  if (bytes) return bytes;
  throw createProtocolError(`A call needs the blob ${hash}, which the stream does not list.`);
}
