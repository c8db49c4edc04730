// Vitest's `toMatchObject` compares the enumerable keys of the expected object. A Temporal value has
// none, so it would match anything, and inside a Map a typed array would match any longer one.

interface Expect {
  addEqualityTesters(
    testers: ((actual: unknown, expected: unknown) => boolean | undefined)[],
  ): void;
}

/** Vitest's `expect` has this global key, also without `globals`, so tsudf need not import it. */
const VITEST_EXPECT = Symbol.for('expect-global');

/** Does nothing outside Vitest. */
export function addEqualityTester(): void {
  const expect = Reflect.get(globalThis, VITEST_EXPECT) as Expect | undefined;
  expect?.addEqualityTesters([compareOpaqueValues, compareViewLengths]);
}

/** Returns `undefined` unless `expected` shows its value only through `toJSON`, as a URL also does. */
function compareOpaqueValues(actual: unknown, expected: unknown): boolean | undefined {
  if (!hasToJson(expected) || Object.keys(expected).length > 0) return undefined;
  const json = expected.toJSON();
  if (typeof json !== 'string') return undefined;
  const { toString } = Object.prototype;
  return (
    hasToJson(actual) &&
    toString.call(actual) === toString.call(expected) &&
    actual.toJSON() === json
  );
}

function compareViewLengths(actual: unknown, expected: unknown): false | undefined {
  if (!ArrayBuffer.isView(expected)) return undefined;
  return ArrayBuffer.isView(actual) && actual.byteLength === expected.byteLength
    ? undefined
    : false;
}

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  return typeof value === 'object' && typeof (value as Date | null)?.toJSON === 'function';
}
