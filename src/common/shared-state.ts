// The counters that a thread shares with its server process while it runs a stream. They are in
// shared memory because a thread that is busy in user code cannot receive a message.

/** The indexes into the array that `createSharedState` returns. */
export const SharedStateIndex = {
  /** The thread changes this whenever it finishes a row. It wraps around. */
  progress: 0,
  /** The index of the call that is loading or running, or `NO_CALL` while waiting for the host. */
  call: 1,
  /** The server process sets this to stop the execution between rows. */
  cancelled: 2,
  /** The server process increments this every `TICK_MS`. A clock is too slow to read per row. */
  tick: 3,
} as const;
export const TICK_MS = 50;
export const NO_CALL = -1;

export function createSharedState(): Int32Array<SharedArrayBuffer> {
  const state = new Int32Array(new SharedArrayBuffer(4 * Object.keys(SharedStateIndex).length));
  state[SharedStateIndex.call] = NO_CALL;
  return state;
}
