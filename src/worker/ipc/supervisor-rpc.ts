// The remote calls between the supervisor and its server processes, over Node's IPC channel.
import type { ChildProcess } from 'node:child_process';
import { type BirpcReturn, createBirpc } from 'birpc';
import type { ProcessConfig, ServedBundle, TlsFiles } from '../config/settings.ts';
import type { MetricEvent } from '../metrics/events.ts';
import type { NameBindings } from '../process/module-tracker.ts';

export interface ProcessUsage {
  memoryBytes: number;
  idleThreadCount: number;
  streamCount: number;
  largestStreamBytes: number;
}

/** The methods of a server process. */
export interface ProcessApi {
  /** Rejects new streams, and returns true if none is running. `cancel` first ends the running ones. */
  drain(cancel: boolean): Promise<boolean>;
  /** Exits the process once its streams have ended. */
  exit(): void;
  /** Connections that are sent after this call use `tls`. */
  setTls(tls: TlsFiles | undefined): void;
  /** Applies `bindings` from another process, which may replace modules in this one's threads. */
  replaceModules(bindings: NameBindings): Promise<void>;
  shutDownIdleThreads(): Promise<void>;
  /** Collects the largest stream's garbage, and fails that stream unless this frees `excessBytes`. */
  reclaimMemory(excessBytes: number): Promise<void>;
  buildServedModules(paths: string[]): Promise<ServedBundle[]>;
}

/** The methods of the supervisor. */
export interface SupervisorApi {
  getConfig(): ProcessConfig;
  reportReady(): void;
  /** Stops sending connections to the calling process, and starts another process. */
  requestReplacement(): void;
  reportConnectionClosed(): void;
  /** Reads the token file, and returns the SHA-256 of the token. */
  readTokenDigest(): Uint8Array | undefined;
  /** Calls `replaceModules` on the other processes. */
  broadcastBindings(bindings: NameBindings): void;
  /** This is also the process's heartbeat. */
  reportUsage(usage: ProcessUsage): void;
  recordMetrics(events: MetricEvent[]): void;
  /** Returns the metrics of the whole worker. */
  getHeartbeatMetrics(): Promise<Record<string, string>>;
  /** Stops the whole worker, and returns true if every stream has ended. */
  shutDown(cancel: boolean): Promise<boolean>;
}

/** The IPC message that carries a client's socket to a server process. */
export const CONNECTION_MESSAGE = 'connection';

export type RpcChannel<Remote extends object> = BirpcReturn<Remote, object>;

/** Serves `localMethods` to `peer`. Pending calls are rejected when `peer` disconnects. */
export function createRpcChannel<Remote extends object>(
  peer: ChildProcess | NodeJS.Process,
  localMethods: object,
): RpcChannel<Remote> {
  const channel = peer as ChildProcess;
  const rpc = createBirpc<Remote, object>(localMethods, {
    // The callback swallows the error of a closed channel, which 'disconnect' already reports.
    post: (message) => channel.send(message, () => {}),
    on: (receive) =>
      channel.on('message', (message) => message === CONNECTION_MESSAGE || receive(message)),
    timeout: -1,
  });
  channel.once('disconnect', () => rpc.$close());
  return rpc;
}
