// The rules of a type from `t.fromSchema` that apply to a single value: see SchemaRules.
import type { TypeSpec } from '../../sdk/types/index.ts';
import { createReadError, createWriteError, formatValue } from '../errors.ts';
import type { Reader } from '../reader.ts';
import { JSON_NULL } from './variant-format.ts';

const MAX_LISTED_VALUES = 10;
/** Up to this many comparisons cost less than hashing a string that has just been decoded. */
const MAX_SCANNED_VALUES = 16;

/** Returns a value that is not NULL if it is valid, and otherwise `undefined`. */
type Check = (value: unknown) => unknown;

/** Returns `read`, with a check of each value if `type` has such a rule. */
export function createCheckingReader(type: TypeSpec, read: Reader, path: string): Reader {
  const check = createCheck(type);
  if (!check) return read;
  return (row) => {
    const value = read(row);
    const checked = value === null ? null : check(value);
    if (checked !== undefined) return checked;
    throw createReadError(formatValue(value), type, path, describeRule(type, value));
  };
}

/** Returns a function that checks a result and fills in its default, if `type` needs one. */
export function createNormalizer(type: TypeSpec): ((value: unknown) => unknown) | undefined {
  const check = createCheck(type);
  const { default: defaultValue, isOptional } = type.schema ?? {};
  const nullValue = isOptional && type.kind === 'variant' ? JSON_NULL : null;
  if (!check && defaultValue === undefined && nullValue === null) return undefined;
  return (value) => {
    if (value == null) return value === null ? nullValue : defaultValue;
    if (!check || check(value) !== undefined) return value;
    throw createWriteError(value, type, describeRule(type, value));
  };
}

/** An enum's check returns the schema's own literal, which V8 later compares by its address. */
function createCheck({ schema }: TypeSpec): Check | undefined {
  const { values, minLength, maxLength = Infinity } = schema ?? {};
  if (values && values.length > MAX_SCANNED_VALUES) {
    const literals = new Map<unknown, unknown>(values.map((literal) => [literal, literal]));
    return (value) => literals.get(value);
  }
  if (values) {
    return (value) => {
      for (let i = 0; i < values.length; i++) if (values[i] === value) return values[i];
      return undefined;
    };
  }
  if (minLength === undefined) return undefined;
  // The array's writer rejects a value that has no length.
  return (value) => {
    const { length } = value as unknown[];
    return length < minLength || length > maxLength ? undefined : value;
  };
}

function describeRule({ schema }: TypeSpec, value: unknown): string {
  const { values, minLength = 0, maxLength } = schema!;
  if (values) return describeAllowedValues(values);
  return (value as unknown[]).length < minLength
    ? `the tuple needs at least ${minLength} elements.`
    : `the tuple has at most ${maxLength} elements.`;
}

export function describeAllowedValues(values: readonly unknown[]): string {
  const list = values.slice(0, MAX_LISTED_VALUES).map(formatValue).join(', ');
  return `the schema allows only ${list}${values.length > MAX_LISTED_VALUES ? ', …' : '.'}`;
}
