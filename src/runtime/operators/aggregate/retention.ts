// A state that keeps an argument can retain more memory than the argument's size in Arrow: a string
// retains its decoding window, a binary has the overhead of a buffer, and an `asTypedArray()` view
// retains its whole batch. So this monitor measures the thread's live memory instead of the states.
import { getHeapSpaceStatistics, getHeapStatistics } from 'node:v8';

const MAX_RETAINED_BYTES = 48 * 2 ** 20;
const MIN_CHECK_INTERVAL_BYTES = 32 * 2 ** 20;

export class RetentionMonitor {
  #baselineBytes = getLongLivedBytes();
  #nextCheckBytes = getNextCheckBytes(this.#baselineBytes);
  #isOverLimit = false;

  /** Returns true if live memory has grown by more than `MAX_RETAINED_BYTES` since `reset`. */
  isOverLimit(): boolean {
    if (this.#isOverLimit || getLongLivedBytes() < this.#nextCheckBytes) return this.#isOverLimit;
    const liveBytes = this.#collectGarbage();
    // The first baseline may include garbage from earlier streams.
    this.#baselineBytes = Math.min(this.#baselineBytes, liveBytes);
    return (this.#isOverLimit = liveBytes - this.#baselineBytes > MAX_RETAINED_BYTES);
  }

  /** Call this after the states are dropped. */
  reset(): void {
    if (!this.#isOverLimit) return;
    this.#baselineBytes = this.#collectGarbage();
    this.#isOverLimit = false;
  }

  /** Returns the live bytes. */
  #collectGarbage(): number {
    globalThis.gc!();
    // This waits until the first collection has freed its buffers.
    globalThis.gc!({ type: 'minor' });
    const liveBytes = getLongLivedBytes();
    this.#nextCheckBytes = getNextCheckBytes(liveBytes);
    return liveBytes;
  }
}

/** A collection takes time in proportion to `liveBytes`, so the interval grows with it. */
function getNextCheckBytes(liveBytes: number): number {
  return liveBytes + Math.max(MIN_CHECK_INTERVAL_BYTES, liveBytes / 4);
}

/** Returns the bytes of buffers and of the old generation. */
function getLongLivedBytes(): number {
  return getHeapSpaceStatistics()
    .filter(({ space_name }) => !space_name.startsWith('new_'))
    .reduce(
      (sum, { space_used_size }) => sum + space_used_size,
      getHeapStatistics().external_memory,
    );
}
