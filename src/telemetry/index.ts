// Logs, statistics and profiles of functions. The server process loads this directory too, so the
// profilers and their parser are imported only by a thread that profiles.
export { createNotice } from './logs/records.ts';
export { isInPackage, MappedBundle } from './profiling/mapped-bundle.ts';
export { isProfiling, prepareModule, runUnprofiled } from './profiling/thread-profiler.ts';
export { createRedact, type Redact } from './redaction/redact.ts';
export type { CallObserver } from './stats/call-observer.ts';
export type { Traffic } from './stats/traffic.ts';
export { observeStream, type StreamObserver } from './stream-observer.ts';
