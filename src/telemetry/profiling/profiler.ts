import type { ProfileLine, ProfileStack } from '../../generated/tsudf/report_pb.ts';
import type { MappedBundle } from './mapped-bundle.ts';

export interface Profile {
  lines: ProfileLine[];
  stacks: ProfileStack[];
}

/** A thread has at most one profiler, for its whole life. */
export interface Profiler {
  /** Returns the code to load instead of `bundle`, with its source map, if it needs a change. */
  rewriteBundle(bundle: MappedBundle): string | undefined;
  startRecording(): Recording;
}

/** The profile of one stream. */
export interface Recording {
  /** Attributes later samples to the function with the SQL name `udf`. */
  switchTo(udf: string): void;
  /** The first input batch has arrived. Until then, only samples in the user's code are kept. */
  markInputStart(): void;
  /** Runs the synchronous `action` without recording it. */
  runUnrecorded<T>(action: () => T): T;
  /** Returns the samples since the previous call, and continues recording. */
  takeProfile(): Profile;
  stop(): Profile;
}

/** A function in a V8 profile. Both numbers count from 0. */
export interface CallFrame {
  functionName: string;
  url: string;
  lineNumber: number;
  columnNumber: number;
}
