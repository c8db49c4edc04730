import { hash as computeDigest } from 'node:crypto';
import { dirname } from 'node:path';
import { create, fromBinary, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import manifest from '../../../package.json' with { type: 'json' };
import { createProtocolError, matchExportName, TsudfError } from '../../common/index.ts';
import type { Init } from '../../generated/spark/udf_worker_pb.ts';
import { ProfileMode } from '../../generated/tsudf/report_pb.ts';
import {
  type Call,
  CallMode,
  CompileArgumentsSchema,
  ControlRequestSchema,
  type InitResultSchema,
  type StageList,
  type StreamParameters,
  StreamParametersSchema,
} from '../../generated/tsudf/stream_pb.ts';
import type { ProcessConfig } from '../config/settings.ts';
import { CONTROL_METHODS } from '../control-methods.ts';
import type { StreamRequest } from '../ipc/stream-request.ts';
import { readBaseSettings, STALL_TIMEOUT_SETTING } from '../protocol/base-settings.ts';
import { BlobCache } from './blob-cache.ts';

const STREAM_VERSION = 2;
const DEFAULT_STALL_TIMEOUT_MS = 10 * 60_000;

const DRIVER_METHOD_NAMES = new Map<CallMode | undefined, string>([
  [CallMode.GET_INITIAL_OFFSET, 'getInitialOffset'],
  [CallMode.GET_LATEST_OFFSET, 'getLatestOffset'],
  [CallMode.GET_PARTITIONS, 'getPartitions'],
  [CallMode.COMMIT, 'commit'],
  [CallMode.ABORT, 'abort'],
]);

export type InitResultFields = MessageInitShape<typeof InitResultSchema>;

type ModuleReference = Pick<Call, 'moduleHash' | 'sqlName'> & { mode?: CallMode };

/** Validates an Init, and finds the blobs that it names. */
export class InitResolver {
  readonly #config: ProcessConfig;
  readonly #cache: BlobCache;
  readonly #servedBundles: Map<string, Uint8Array>;

  constructor(config: ProcessConfig) {
    this.#config = config;
    this.#cache = new BlobCache(config.idleTimeoutMs);
    this.#servedBundles = new Map(
      config.servedModules.map(({ hash, bundle }) => [hash, copyBytes(bundle)]),
    );
  }

  /** Returns the request for a thread, or the `InitResult` if the stream needs no thread. */
  resolve(init: Init): StreamRequest | { initResult: InitResultFields } {
    if (!init.parameters) return this.#resolveBaseProtocol(init);
    const parameters = decodeParameters(init.parameters);
    const { request: operation, sessionKey, secrets, profile } = parameters;
    if (!operation.case) {
      throw createProtocolError('Init.parameters has neither stages nor a control request.');
    }
    if (operation.case === 'control') {
      const name = operation.value.method;
      const method = CONTROL_METHODS.get(name);
      if (!method) throw createProtocolError(`The control method "${name}" does not exist.`);
      if (method.runsIn === 'process') {
        return { initResult: { controlResult: method.run(this.#config) } };
      }
    }
    const calls: ModuleReference[] =
      operation.case === 'stages' ? listCalls(operation.value) : [operation.value];
    const blobs = this.#findBlobs(calls, parameters, init.udf!.payload);
    const missingBlobs = parameters.blobs
      .map(({ hash }) => hash)
      .filter((hash) => !blobs.has(hash));
    if (missingBlobs.length > 0) return { initResult: { missingBlobs } };
    return {
      operation,
      sqlNames: calls.map(({ sqlName }) => sqlName),
      methodName: DRIVER_METHOD_NAMES.get(calls[0]?.mode),
      blobs,
      threadKey: `${profile} ${sessionKey}`,
      sessionKey,
      secrets,
      hidesValues: parameters.hideValues,
      profile,
      stallTimeout: this.#getStallTimeout(Number(parameters.stallTimeoutMs)),
      sharedMemory: this.#getPermittedSharedMemory(parameters),
      logsLocally: false,
      taskContext: init.taskContext,
      timeZone: init.timezone,
    };
  }

  /** Returns the request that compiles a served module. It has no client and no session. */
  createCompileRequest(source: Uint8Array, sourceName: string): StreamRequest {
    const moduleHash = computeDigest('sha256', source);
    const options = create(CompileArgumentsSchema, { sourceName });
    const value = create(ControlRequestSchema, {
      method: 'compile',
      moduleHash,
      arguments: toBinary(CompileArgumentsSchema, options),
    });
    return {
      operation: { case: 'control', value },
      sqlNames: [sourceName],
      blobs: new Map([[moduleHash, source]]),
      threadKey: 'served',
      secrets: {},
      profile: ProfileMode.OFF,
      stallTimeout: this.#getStallTimeout(undefined),
      logsLocally: true,
    };
  }

  #resolveBaseProtocol(init: Init): StreamRequest {
    const { payload } = init.udf!;
    const name = init.udf!.name || undefined;
    const isUpload = payload.length > 0;
    if (isUpload) this.#checkUploadsAccepted();
    const moduleHash = isUpload ? computeDigest('sha256', payload) : this.#findServedHash(name);
    const { secrets, stallTimeoutMs, hidesValues } = readBaseSettings(init);
    return {
      operation: { case: 'base', value: { moduleHash, name } },
      sqlNames: [name ?? ''],
      blobs: new Map([[moduleHash, this.#servedBundles.get(moduleHash) ?? copyBytes(payload)]]),
      // The base protocol has no session key, so threads are separated by code and by secrets.
      threadKey: `base ${moduleHash} ${computeDigest('sha256', JSON.stringify(secrets))}`,
      secrets,
      hidesValues,
      profile: ProfileMode.OFF,
      stallTimeout: this.#getStallTimeout(stallTimeoutMs),
      logsLocally: true,
      taskContext: init.taskContext,
      timeZone: init.timezone,
      inputSchema: init.inputSchema && copyBytes(init.inputSchema),
      outputSchema: init.outputSchema && copyBytes(init.outputSchema),
    };
  }

  /** Returns the served modules of `calls`, and the listed blobs that are attached or cached. */
  #findBlobs(
    calls: ModuleReference[],
    { sessionKey, blobs: listedBlobs }: StreamParameters,
    payload: Uint8Array,
  ): Map<string, Uint8Array> {
    const uploadedCalls = calls.filter(({ moduleHash }) => !this.#servedBundles.has(moduleHash));
    for (const { moduleHash, sqlName } of uploadedCalls) {
      // A client omits a module from the list only if it expects the worker to serve that module.
      if (listedBlobs.some(({ hash }) => hash === moduleHash)) continue;
      throw new TsudfError(
        'worker',
        `This worker does not serve the module of ${sqlName}. ` +
          'If the worker was restarted with other code, start a new Spark session.',
      );
    }
    if (uploadedCalls.length > 0) this.#checkUploadsAccepted();
    const blobs = this.#cache.resolve(sessionKey, listedBlobs, payload);
    for (const { moduleHash } of calls) {
      const bundle = this.#servedBundles.get(moduleHash);
      if (bundle) blobs.set(moduleHash, bundle);
    }
    return blobs;
  }

  #findServedHash(name: string | undefined): string {
    if (!name) throw createProtocolError('Init has neither a payload nor a name.');
    const { servedModules } = this.#config;
    const module = servedModules.find(({ functionNames }) =>
      matchExportName(functionNames, name, servedModules.length === 1),
    );
    if (module) return module.hash;
    throw new TsudfError('user', `This worker serves no function "${name}".`);
  }

  #checkUploadsAccepted(): void {
    if (this.#config.acceptsUploads) return;
    const message = 'This worker runs only the modules that it was started with (--served-only).';
    throw new TsudfError('worker', message);
  }

  #getStallTimeout(requestedMs: number | undefined): StreamRequest['stallTimeout'] {
    const durationMs = requestedMs || DEFAULT_STALL_TIMEOUT_MS;
    const { maxStallTimeoutMs } = this.#config;
    return durationMs > maxStallTimeoutMs
      ? { durationMs: maxStallTimeoutMs, setting: "the worker's --max-stall-timeout" }
      : { durationMs, setting: STALL_TIMEOUT_SETTING };
  }

  #getPermittedSharedMemory({ sharedMemory }: StreamParameters): StreamRequest['sharedMemory'] {
    const paths = sharedMemory ? [sharedMemory.requestPath, sharedMemory.responsePath] : [];
    const isPermitted = paths.every((path) => dirname(path) === this.#config.sharedMemoryDirectory);
    return isPermitted ? sharedMemory : undefined;
  }
}

function decodeParameters(bytes: Uint8Array): StreamParameters {
  let parameters: StreamParameters;
  try {
    parameters = fromBinary(StreamParametersSchema, copyBytes(bytes));
  } catch {
    throw createProtocolError('Init.parameters is not a tsudf.StreamParameters.');
  }
  if (parameters.version === STREAM_VERSION) return parameters;
  throw createProtocolError(
    `The plugin and the worker are incompatible: the plugin sends streams of version ` +
      `${parameters.version}, and this worker, tsudf ${manifest.version}, accepts version ` +
      `${STREAM_VERSION}. Use the same release of tsudf for both.`,
  );
}

function listCalls({ stages, recoverable }: StageList): Call[] {
  const calls = stages.flatMap((stage) => stage.calls);
  if (calls.length === 0) throw createProtocolError('The list of calls is empty.');
  if (stages.length > 1 && !recoverable) {
    throw createProtocolError('A stream with several stages must be recoverable.');
  }
  return calls;
}

/** Posting a view to a thread would clone the whole message that `bytes` is a part of. */
function copyBytes(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(bytes);
}
