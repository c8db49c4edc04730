import { inspect } from 'node:util';
import { enableTemporalInspection, truncateText } from '../common/index.ts';
import { Decimal } from '../sdk/index.ts';
import { formatSqlType, type TypeShape } from '../sdk/types/index.ts';

export const NOT_NULLABLE = 'the type is not nullable. Add .nullable() to it.';

/** A value cannot be converted exactly between Spark and JavaScript. */
export class ValueError extends Error {
  override name = 'ValueError';
  readonly #problem: string;
  readonly #reason: string;
  readonly #type: TypeShape | undefined;
  #path = '';
  /** `#path` without the keys that are part of the data. */
  #pathWithoutKeys = '';

  constructor(problem: string, reason: string, path = '', type?: TypeShape) {
    // With an argument, `message` is not enumerable, so a log record's context does not repeat it.
    super('');
    this.#type = type;
    this.#problem = problem;
    this.#reason = reason;
    this.prependPath(path);
  }

  /**
   * Prepends a segment such as `.price` or `[2]` to the value's path in the message. `isDataKey` is
   * true if the segment comes from the value, as a map's key does, and not from its type.
   */
  prependPath(segment: string, isDataKey = false): this {
    this.#pathWithoutKeys = (isDataKey ? '[…]' : segment) + this.#pathWithoutKeys;
    this.#path = segment + this.#path;
    const location = this.#path && ` at ${this.#path.replace(/^\./, '')}`;
    this.message = `${this.#problem}${location}: ${this.#reason}`;
    return this;
  }

  /** Returns this error with `mask` applied to the value and the keys that it quotes. */
  maskValue(mask: (text: string) => string): ValueError {
    const [problem, path] = [mask(this.#problem), mask(this.#path)];
    if (problem === this.#problem && path === this.#path) return this;
    return Object.assign(new ValueError(problem, this.#reason, path), { stack: this.stack });
  }

  /** Returns this error without the value, and without the keys in its path. */
  hideValue(): ValueError {
    const typeText = this.#type ? ` of type ${formatSqlType(this.#type)}` : '';
    return new ValueError(`Cannot convert a value${typeText}`, this.#reason, this.#pathWithoutKeys);
  }
}

export function createWriteError(value: unknown, type: TypeShape, reason: string): ValueError {
  return new ValueError(
    `Cannot store ${formatValue(value)} as ${formatSqlType(type)}`,
    reason,
    '',
    type,
  );
}

export function createReadError(
  valueText: string,
  type: TypeShape,
  path: string,
  reason: string,
): ValueError {
  return new ValueError(`Cannot read the ${formatSqlType(type)} ${valueText}`, reason, path, type);
}

/** Prepends `segment` to the path of a ValueError, and returns any other error unchanged. */
export function prependErrorPath(error: unknown, segment: string, isDataKey = false): unknown {
  return error instanceof ValueError ? error.prependPath(segment, isDataKey) : error;
}

export function formatFieldAccess(name: string): string {
  return /^[a-z_$][\w$]*$/i.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`;
}

/** Returns a phrase such as "a string" or "an instance of Temporal.PlainDate". */
export function describeClass(value: unknown): string {
  if (value == null) return String(value);
  if (typeof value !== 'object') return `a ${typeof value}`;
  if (Array.isArray(value)) return 'an array';
  if (value instanceof Decimal) return 'an instance of Decimal';
  const tag: unknown = Reflect.get(value, Symbol.toStringTag);
  const name = tag ?? Object.getPrototypeOf(value)?.constructor?.name;
  return !name || name === 'Object' ? 'a plain object' : `an instance of ${name}`;
}

export function formatValue(value: unknown): string {
  enableTemporalInspection();
  const text = inspect(value, {
    depth: 1,
    maxArrayLength: 5,
    maxStringLength: 80,
    breakLength: Infinity,
    compact: true,
  });
  return truncateText(text, 200);
}
