import { fileURLToPath } from 'node:url';
import { ProfileMode } from '../../generated/tsudf/report_pb.ts';
import { MappedBundle } from './mapped-bundle.ts';
import type { Profiler, Recording } from './profiler.ts';

// A thread profiles from its first stream on, or never: V8 attributes code that it inlined before
// profiling began to the caller, and a loaded module cannot be rewritten.
let profiler: Profiler | undefined;
let latestRecording: Recording | undefined;
const bundlesByUrl = new Map<string, MappedBundle>();

export async function startRecording(mode: ProfileMode): Promise<Recording | undefined> {
  if (mode === ProfileMode.OFF) return undefined;
  profiler ??=
    mode === ProfileMode.MEMORY
      ? (await import('./memory-profiler.ts')).createMemoryProfiler(bundlesByUrl)
      : (await import('./cpu-profiler.ts')).createCpuProfiler(bundlesByUrl);
  return (latestRecording = profiler.startRecording());
}

/** Runs the synchronous `action`, which only a profiled query needs, outside of the profile. */
export function runUnprofiled<T>(action: () => T): T {
  return latestRecording ? latestRecording.runUnrecorded(action) : action();
}

export function isProfiling(): boolean {
  return profiler !== undefined;
}

/**
 * Returns the code to load for a module. A thread that profiles must pass each file of a bundle
 * through it, where a package's file needs no `code`. `fileName` is set if `code` has no source map.
 */
export function prepareModule(url: string, code: string, fileName?: string): string {
  if (!profiler) return code;
  const bundle = new MappedBundle(code, fileName);
  const [rewritten, loaded] = code === '' ? [undefined, bundle] : rewriteBundle(bundle);
  // V8 knows a CommonJS module by its path.
  for (const key of url.startsWith('file:') ? [url, fileURLToPath(url)] : [url])
    bundlesByUrl.set(key, loaded);
  return rewritten ?? code;
}

function rewriteBundle(bundle: MappedBundle): [text: string | undefined, loaded: MappedBundle] {
  return runUnprofiled(() => {
    const text = profiler!.rewriteBundle(bundle);
    return [text, text ? new MappedBundle(text) : bundle];
  });
}
