// The interface between an execution and its host, which is a worker thread or the test harness.
import type { StageList } from '../generated/tsudf/stream_pb.ts';
import type { StreamObserver } from '../telemetry/index.ts';

export interface ExecutionRequest {
  calls: StageList | BaseProtocolCall;
  /** For a `BaseProtocolCall`. Each is one framed Arrow Schema message. */
  inputSchema?: Uint8Array | undefined;
  outputSchema?: Uint8Array | undefined;
  taskContext?: Readonly<Record<string, string>> | undefined;
  /** The session's time zone, as a Java zone id. */
  timeZone?: string | undefined;
  secrets?: Readonly<Record<string, string>> | undefined;
  /** If true, errors and logs show neither a failed call's input nor a refused value. */
  hidesValues?: boolean | undefined;
  /** The hashes of modules that the session has replaced. Their setups are disposed of first. */
  replacedModules?: readonly string[] | undefined;
  /**
   * Returns a bundle or a constants value. It is called only for what the thread has not loaded.
   */
  getBlob(hash: string): Uint8Array | Promise<Uint8Array>;
}

/** A stream without StreamParameters: one call, whose arguments are all of the input columns. */
export interface BaseProtocolCall {
  moduleHash: string;
  /** The name in SQL. If the module has only one function, any name selects it, as does none. */
  name?: string | undefined;
}

export interface ExecutionHost {
  /** Cancels the execution. */
  signal: AbortSignal;
  /** The result of `createSharedState`. */
  state: Int32Array;
  observer: StreamObserver;
}

export interface Execution {
  /** Returns a response with no rows and no metadata, for keeping a stream alive. */
  encodeEmptyBatch(): Uint8Array;
  /**
   * Turns RecordBatch messages into responses. Call it once. It takes ownership of each input
   * message and may read a few ahead, and the caller owns each response.
   *
   * It throws a `TsudfError` after the rows that precede a failing row, or the signal's reason when
   * cancelled. Leaving the loop early runs the functions' `finally` blocks.
   */
  run(input: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array>;
}
