// A batch that a function may have retained cannot be released explicitly. Its buffer is outside
// the heap, so it also does not trigger the minor collection that would free it.
import { getHeapStatistics } from 'node:v8';

const MAX_GROWTH_BYTES = 4 * 2 ** 20;

/** The lowest external memory since the last forced collection. */
let baselineBytes = Infinity;

/** Call it between batches. The server process is started with `--expose-gc`. */
export function collectGarbageIfNeeded(): void {
  const externalBytes = getHeapStatistics().external_memory;
  baselineBytes = Math.min(baselineBytes, externalBytes);
  if (externalBytes - baselineBytes < MAX_GROWTH_BYTES) return;
  globalThis.gc!({ type: 'minor' });
  baselineBytes = externalBytes;
}
