// The messages between a server process and its threads, other than batches.
import type { MessagePort } from 'node:worker_threads';
import type { CompileOptions } from '../../bundler/index.ts';
import type { ErrorData, InputText } from '../../common/index.ts';
import type { TelemetryReport } from '../../generated/tsudf/report_pb.ts';
import type { Traffic } from '../../telemetry/index.ts';
import type { StreamRequest } from './stream-request.ts';

/** The piscina task that starts a stream. The stream's other messages go through `port`. */
export interface StartStreamMessage {
  /** Its `blobs` omit those that the thread has received before. */
  request: StreamRequest;
  port: MessagePort;
  /** See `SharedStateIndex`. */
  state: Int32Array;
}

/** The thread's contribution to InitResponse. */
export interface OpenResult {
  emptyBatch?: Uint8Array;
  controlResult?: Uint8Array;
  sharedMemoryAccepted?: boolean;
}

export type MessageToThread =
  | { type: 'ping' | 'cancel' }
  | { type: 'transpiled'; code: string }
  | { type: 'transpileFailed'; error: ErrorData };

export type MessageFromThread =
  | { type: 'pong' }
  | { type: 'transpile'; source: Uint8Array; options: CompileOptions }
  | { type: 'opened'; result: OpenResult }
  | { type: 'report'; report: TelemetryReport }
  | { type: 'traffic'; traffic: Traffic }
  | { type: 'done'; error: ErrorData | undefined; isReusable: boolean };

/** Sent on the thread's `parentPort` when code that an ended stream left running has thrown. */
export interface UncaughtErrorMessage {
  uncaughtError: string;
}

/** What a stalled thread is doing. */
export interface StallReport {
  /** The frames in user code. It is empty while the thread waits for a promise. */
  stack: string;
  input?: InputText | undefined;
}

/** The `Symbol.for` key of the global function that returns a thread's `StallReport` as JSON. */
export const STALL_REPORT_KEY = 'tsudf.getStallReport';
