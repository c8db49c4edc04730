/** An unbounded queue with one consumer, which reads it with `for await`. */
export class AsyncQueue<T> implements AsyncIterable<T> {
  #items: T[] = [];
  #isClosed = false;
  #failure: { reason: unknown } | undefined;
  #wakeReader: (() => void) | undefined;
  #wakeWriter: (() => void) | undefined;

  /** Does nothing once the queue is closed. */
  push(item: T): void {
    if (this.#isClosed) return;
    this.#items.push(item);
    this.#wakeReader?.();
  }

  /** Pushes `item`, and waits until it has been consumed or discarded. */
  async pushAndWait(item: T): Promise<void> {
    this.push(item);
    if (this.#items.length > 0) await new Promise<void>((wake) => (this.#wakeWriter = wake));
  }

  /** Ends the iteration after the queued items. */
  end(): void {
    this.#isClosed = true;
    this.#wakeReader?.();
  }

  /** Makes the iteration throw `reason` after the queued items. */
  fail(reason: unknown): void {
    this.#failure ??= { reason };
    this.end();
  }

  /** Discards the queued items, and makes the iteration throw `reason`. */
  abort(reason: unknown): void {
    this.#clear();
    this.fail(reason);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<T> {
    try {
      while (this.#items.length > 0 || !this.#isClosed) {
        if (this.#items.length > 0) yield this.#take();
        else await new Promise<void>((wake) => (this.#wakeReader = wake));
      }
      if (this.#failure) throw this.#failure.reason;
    } finally {
      this.#isClosed = true;
      this.#clear();
    }
  }

  #take(): T {
    if (this.#items.length === 1) this.#wakeWriter?.();
    return this.#items.shift()!;
  }

  #clear(): void {
    this.#items = [];
    this.#wakeWriter?.();
  }
}
