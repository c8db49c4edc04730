const BURST_RECORDS = 10_000;
const RECORDS_PER_SECOND = 100;
const CHARS_PER_TOKEN = 400;
const NOTICE_INTERVAL_MS = 1000;

export const RATE_LIMIT_DESCRIPTION = `a task keeps ${BURST_RECORDS} records per function and level, and then ${RECORDS_PER_SECOND} per second`;

/** A token bucket for the records of one function at one level. It counts those that it drops. */
export class LogRateLimiter {
  #tokenCount = BURST_RECORDS;
  #lastRefillTime = performance.now();
  #lastNoticeTime = -Infinity;
  #droppedCount = 0;

  /** Returns true if a record may be written at `now`. Otherwise it counts the record as dropped. */
  tryAdmit(now: number): boolean {
    const refillCount = ((now - this.#lastRefillTime) * RECORDS_PER_SECOND) / 1000;
    this.#tokenCount = Math.min(BURST_RECORDS, this.#tokenCount + refillCount);
    this.#lastRefillTime = now;
    if (this.#tokenCount >= 1) return true;
    this.#droppedCount++;
    return false;
  }

  /** Charges an admitted record. A long record costs several tokens. */
  consumeTokens(charCount: number): void {
    this.#tokenCount -= Math.max(1, charCount / CHARS_PER_TOKEN);
  }

  /** Returns the count dropped since the last notice, or 0 within `NOTICE_INTERVAL_MS` of it. */
  takeDroppedCount(now: number): number {
    const droppedCount = this.#droppedCount;
    if (droppedCount === 0 || now - this.#lastNoticeTime < NOTICE_INTERVAL_MS) return 0;
    this.#lastNoticeTime = now;
    this.#droppedCount = 0;
    return droppedCount;
  }
}
