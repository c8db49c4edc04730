// The `state` and `timers` of one key of a stateful function.
import { formatValue } from '../../../converters/index.ts';
import type { State, Timers } from '../../../sdk/functions/index.ts';

/** Lasts for the key's calls in one micro-batch. */
export class KeyState implements State<unknown> {
  /** The current value, or `undefined` if the key has none. */
  value: unknown;
  /** True if `set` has been called, which restarts the time to live. */
  isSet = false;
  /** True if `get` has been called, so that the function may have changed `value` in place. */
  isRead = false;
  isClosed = false;

  constructor(value: unknown) {
    this.value = value;
  }

  get(): unknown {
    this.isRead = true;
    return this.value;
  }

  set(value: unknown): void {
    this.checkOpen('state.set');
    if (value === undefined)
      throw new TypeError('state.set needs a value. To remove the state, call state.clear().');
    this.value = value;
    this.isSet = true;
  }

  clear(): void {
    this.checkOpen('state.clear');
    this.value = undefined;
  }

  checkOpen(methodName: string): void {
    if (!this.isClosed) return;
    throw new Error(
      `${methodName} was called after the key's call had ended. Await it in the call.`,
    );
  }
}

export class KeyTimers implements Timers {
  /** Microseconds since the epoch, ascending and distinct. */
  readonly times: bigint[];
  readonly #state: KeyState;
  /** Why the function cannot have timers, if it cannot. */
  readonly #problem: string | undefined;

  constructor(times: bigint[], state: KeyState, problem: string | undefined) {
    this.times = times;
    this.#state = state;
    this.#problem = problem;
  }

  add(time: Temporal.Instant | Date): void {
    this.#state.checkOpen('timers.add');
    if (this.#problem) throw new TypeError(this.#problem);
    const micros = toEpochMicros(time, 'timers.add');
    const index = this.#findIndex(micros);
    if (this.times[index] !== micros) this.times.splice(index, 0, micros);
  }

  delete(time: Temporal.Instant | Date): void {
    this.#state.checkOpen('timers.delete');
    const micros = toEpochMicros(time, 'timers.delete');
    const index = this.#findIndex(micros);
    if (this.times[index] === micros) this.times.splice(index, 1);
  }

  list(): Temporal.Instant[] {
    return this.times.map(fromEpochMicros);
  }

  /** Returns the index of the first time that is not before `micros`. */
  #findIndex(micros: bigint): number {
    let [low, high] = [0, this.times.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.times[middle]! < micros) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

export function fromEpochMicros(micros: bigint): Temporal.Instant {
  return new Temporal.Instant(micros * 1000n);
}

function toEpochMicros(time: unknown, methodName: string): bigint {
  if (time instanceof Temporal.Instant) return time.epochNanoseconds / 1000n;
  if (time instanceof Date && !Number.isNaN(time.getTime())) return BigInt(time.getTime()) * 1000n;
  throw new TypeError(
    `${methodName} takes a Temporal.Instant or a Date, not ${formatValue(time)}.`,
  );
}
