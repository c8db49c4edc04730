/** Returns true if `promise` settles within `timeoutMs`. It never rejects, and clears its timer. */
export function settlesWithin(promise: Promise<unknown>, timeoutMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timeoutMs, false);
    const onSettled = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    promise.then(onSettled, onSettled);
  });
}

/** The longest delay of a timer. Node fires a timer with a longer delay immediately. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
