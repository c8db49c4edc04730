import type { ProfileMode } from '../../generated/tsudf/report_pb.ts';
import type {
  ControlRequest,
  SharedMemoryFiles,
  StageList,
} from '../../generated/tsudf/stream_pb.ts';
import type { BaseProtocolCall, ExecutionRequest } from '../../runtime/index.ts';

/**
 * A validated Init. The server process creates this record once, and passes it to a thread, which
 * passes it to the runtime. It is plain data, so that `postMessage` can clone it.
 */
export interface StreamRequest extends Omit<ExecutionRequest, 'calls' | 'getBlob'> {
  operation:
    | { case: 'stages'; value: StageList }
    | { case: 'control'; value: ControlRequest }
    /** `moduleHash` is the hash of the payload, which is source text or a bundle. */
    | { case: 'base'; value: BaseProtocolCall };
  /** The SQL name of each call, by `SharedStateIndex.call`. */
  sqlNames: string[];
  /** Set if the stream is one call of a source's or a sink's method by Spark's driver. */
  methodName?: string | undefined;
  /** Bundles, constants and source texts, by hash. */
  blobs: Map<string, Uint8Array>;
  /** A thread runs only streams that have the same key. */
  threadKey: string;
  /** Absent if the stream belongs to no Spark session that the worker can identify. */
  sessionKey?: string;
  secrets: Record<string, string>;
  profile: ProfileMode;
  /** `setting` names the setting or flag that increases the timeout. */
  stallTimeout: { durationMs: number; setting: string };
  sharedMemory?: SharedMemoryFiles | undefined;
  /** If true, no client can receive telemetry, so log records go to the worker's own log. */
  logsLocally: boolean;
}

/** Returns the subject of an error message about the functions that may have caused the error. */
export function formatSubject(sqlNames: string[], methodName?: string): string {
  const names = [...new Set(sqlNames)];
  if (names.length > 1) return `One of the functions ${names.join(', ')}`;
  if (methodName) return `Function ${names[0]}.${methodName}`;
  return names[0] ? `Function ${names[0]}` : 'A function';
}
