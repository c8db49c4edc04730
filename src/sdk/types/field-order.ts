// JavaScript lists the integer keys of an object first and ascending, whatever order they were
// written in. Fields with such names therefore need `t.ordered`, which records the order.
import type { Type } from './infer.ts';

// A bundle may contain a second copy of this module, so the symbol is global.
const FIELD_ORDER = Symbol.for('tsudf.fieldOrder');
const MAX_ARRAY_INDEX = 2 ** 32 - 2;

export type FieldEntries = readonly (readonly [name: string, type: Type])[];
export type OrderedFields<E extends FieldEntries> = {
  readonly [Entry in E[number] as Entry[0]]: Entry[1];
};

let suspendCount = 0;

/** Implements `t.ordered`. */
export function createOrderedFields<const E extends FieldEntries>(entries: E): OrderedFields<E> {
  const isEntry = (entry: unknown): boolean => Array.isArray(entry) && typeof entry[0] === 'string';
  if (!Array.isArray(entries) || !entries.every(isEntry)) {
    throw new TypeError(
      "t.ordered needs an array of [name, type] pairs, such as [['2024', t.int]].",
    );
  }
  const names = entries.map(([name]) => name);
  const seen = new Set<string>();
  for (const name of names) {
    if (seen.has(name)) throw new TypeError(`t.ordered has the name ${name} twice.`);
    seen.add(name);
  }
  const fields = Object.defineProperty(Object.fromEntries(entries), FIELD_ORDER, { value: names });
  return Object.freeze(fields) as OrderedFields<E>;
}

/** Returns the keys of `fields` in their declared order, or throws if that order is lost. */
export function getFieldNames(fields: object, subject: string): readonly string[] {
  if (Object.hasOwn(fields, FIELD_ORDER)) return Reflect.get(fields, FIELD_ORDER);
  const names = Object.keys(fields);
  if (names.length < 2 || !isArrayIndex(names[0]!) || suspendCount > 0) return names;
  throw new TypeError(
    `${subject} has the name '${names[0]}', and JavaScript moves integer keys to the front of an ` +
      `object, so the written order is lost. List the fields as t.ordered([[name, type], …]), ` +
      `with '${names[0]}' in its position.`,
  );
}

/**
 * Accepts JavaScript's key order until the result is disposed of. A stored bundle may have such an
 * object, and its header lists the fields in that order.
 */
export function suspendFieldOrderCheck(): Disposable {
  suspendCount++;
  return { [Symbol.dispose]: () => void suspendCount-- };
}

function isArrayIndex(name: string): boolean {
  return /^(?:0|[1-9]\d*)$/.test(name) && Number(name) <= MAX_ARRAY_INDEX;
}
