import { appendFileSync, chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureCacheDirectory } from '../../local-spark/index.ts';
import { SECRET_KEYWORD } from '../secrets.ts';

export const MAX_HISTORY_LINES = 1000;

/** The REPL's history. It omits all lines of an input that mentions a secret on any line. */
export class History {
  readonly #path = join(ensureCacheDirectory('prompt'), 'history');
  #readlineEntries: string[] = [];

  /** Returns the stored lines, newest first, and truncates the file to them. */
  read(): string[] {
    // The flag `a+` creates the file if it is missing.
    const text = readFileSync(this.#path, { encoding: 'utf8', flag: 'a+' });
    const lines = [...new Set(text.split('\n').reverse())]
      .filter(Boolean)
      .slice(0, MAX_HISTORY_LINES);
    writeFileSync(this.#path, `${lines.toReversed().join('\n')}\n`);
    chmodSync(this.#path, 0o600);
    return lines;
  }

  /** `entries` is readline's live history array, from which `save` removes secrets. */
  setReadlineEntries(entries: string[]): void {
    this.#readlineEntries = entries;
  }

  /** Stores the lines of a complete or abandoned input. */
  save(input: string): void {
    if (!SECRET_KEYWORD.test(input)) return appendFileSync(this.#path, input, { mode: 0o600 });
    const lines = new Set(input.split('\n'));
    const entries = this.#readlineEntries;
    entries.splice(0, entries.length, ...entries.filter((entry) => !lines.has(entry)));
  }
}
