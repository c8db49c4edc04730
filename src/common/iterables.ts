// Iterates over the result of a table or partition function: a generator or any other iterable.
import { ignore } from './promises.ts';

export function isIterable(value: unknown): value is Iterable<unknown> {
  return isObject(value) && Symbol.iterator in value;
}

/** Returns true if a generator ended with `return rows`, which `for…of` would discard. */
export function returnsMoreItems({ value }: IteratorReturnResult<unknown>): boolean {
  return isObject(value);
}

/** Like `for await`, but continues with the items that a generator returns. */
export async function forEachItem(
  items: unknown,
  onItem: (item: unknown) => Promise<void> | undefined,
): Promise<void> {
  const iterator = getIterator(items);
  let next;
  try {
    while (!(next = await iterator.next()).done) {
      const pending = onItem(next.value);
      if (pending) await pending;
    }
  } catch (error) {
    await Promise.try(() => iterator.return?.()).catch(ignore);
    throw error;
  }
  if (returnsMoreItems(next)) await forEachItem(await next.value, onItem);
}

/** Yields `convert` of each item that `forEachItem` would visit in the awaited `items`. */
export async function* mapItems(
  items: unknown,
  convert: (item: unknown) => unknown,
): AsyncGenerator<unknown> {
  const iterator = getIterator(await items);
  let next;
  try {
    while (!(next = await iterator.next()).done) yield convert(next.value);
  } finally {
    await iterator.return?.();
  }
  if (returnsMoreItems(next)) yield* mapItems(next.value, convert);
}

function getIterator(items: unknown): Iterator<unknown> | AsyncIterator<unknown> {
  if (isObject(items) && Symbol.asyncIterator in items)
    return (items as AsyncIterable<unknown>)[Symbol.asyncIterator]();
  if (isIterable(items)) return items[Symbol.iterator]();
  throw new TypeError('run must yield its rows, or return an array or another iterable of them.');
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
