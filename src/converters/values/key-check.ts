// A result may omit a nullable field and may have surplus keys, so a misspelled key would become
// NULL. This check runs only for a row in which some field is `undefined`.
import { formatValue, ValueError } from '../errors.ts';

const MAX_CACHED_KEYS = 4096;
/** In shorter names, one edit too often produces an unrelated word. */
const MIN_LENGTH_FOR_ONE_EDIT = 4;
const MIN_LENGTH_FOR_TWO_EDITS = 8;

/** A key of `row` is the wrong name for a field. */
export class KeyError extends ValueError {
  readonly #row: object;

  constructor(row: object, problem: string) {
    super(
      `Cannot store ${formatValue(row)}`,
      `${problem}. Rename the key, or set the field to null.`,
    );
    this.#row = row;
  }

  get row(): object {
    return this.#row;
  }
}

export class KeyChecker {
  readonly #names: ReadonlySet<string>;
  /** The field names that each surplus key resembles. */
  readonly #similarNames = new Map<string, readonly string[]>();

  constructor(names: readonly string[]) {
    this.#names = new Set(names);
  }

  /** Throws if a surplus key of `row` resembles an omitted field, or if no key is a field. */
  check(row: Record<string, unknown>): void {
    let surplusKey: string | undefined;
    let hasField = false;
    for (const key of listKeys(row)) {
      if (this.#names.has(key)) {
        hasField = true;
        continue;
      }
      surplusKey ??= key;
      for (const name of this.#findSimilarNames(key)) {
        // `{ date: undefined, data }` shows that both names are intended.
        const isOmitted = !Object.hasOwn(row, name) && (name in {} || !(name in row));
        if (isOmitted) throw new KeyError(row, `it has the key ${key}, but the field is ${name}`);
      }
    }
    if (surplusKey === undefined || hasField) return;
    const fields = [...this.#names].slice(0, 10).join(', ');
    throw new KeyError(row, `it has the key ${surplusKey}, but none of the fields (${fields})`);
  }

  #findSimilarNames(key: string): readonly string[] {
    let names = this.#similarNames.get(key);
    if (names) return names;
    if (this.#similarNames.size === MAX_CACHED_KEYS) this.#similarNames.clear();
    names = [...this.#names].filter((name) => isSimilar(name, key));
    this.#similarNames.set(key, names);
    return names;
  }
}

const getterNames = new WeakMap<object, string[]>();

/** Returns the own keys of `row`, and the getters of its class. */
function listKeys(row: object): string[] {
  const prototype: object | null = Object.getPrototypeOf(row);
  if (prototype === Object.prototype || prototype === null) return Object.keys(row);
  const inherited = getterNames.getOrInsertComputed(prototype, () => [
    ...Object.entries(Object.getOwnPropertyDescriptors(prototype))
      .filter(([name, { get }]) => get && name !== '__proto__')
      .map(([name]) => name),
    ...listKeys(prototype),
  ]);
  return [...Object.keys(row), ...inherited];
}

/** Returns true if the names differ only in letter case, separators, or one or two letters. */
function isSimilar(name: string, key: string): boolean {
  const [left, right] = [normalizeName(name), normalizeName(key)];
  if (left === right) return true;
  // `line1` and `line2` are different fields.
  if (left.replace(/\D/g, '') !== right.replace(/\D/g, '')) return false;
  const length = Math.max(left.length, right.length);
  if (length < MIN_LENGTH_FOR_ONE_EDIT) return false;
  return isWithinEdits(left, right, length < MIN_LENGTH_FOR_TWO_EDITS ? 1 : 2);
}

function normalizeName(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, '');
}

/** An edit inserts, deletes or replaces a character, or swaps two adjacent characters. */
function isWithinEdits(left: string, right: string, maxEdits: number): boolean {
  if (left === right) return true;
  if (maxEdits === 0 || Math.abs(left.length - right.length) > maxEdits) return false;
  let index = 0;
  while (left[index] === right[index]) index++;
  const matchesAfter = (leftSkip: number, rightSkip: number): boolean =>
    isWithinEdits(left.slice(index + leftSkip), right.slice(index + rightSkip), maxEdits - 1);
  const isSwap = left[index] === right[index + 1] && left[index + 1] === right[index];
  return (
    matchesAfter(1, 1) || matchesAfter(1, 0) || matchesAfter(0, 1) || (isSwap && matchesAfter(2, 2))
  );
}
