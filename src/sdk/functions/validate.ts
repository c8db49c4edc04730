// Turns an author's options into a definition. Modules are bundled without a type check, so these
// rules repeat the compiler's checks at run time, and report all problems in one error.
import {
  ALL_COLUMNS_NAME,
  type FieldSpec,
  isType,
  requireBareType,
  requireFields,
  requireType,
  toField,
} from '../types/index.ts';
import { createTypeComputer, findUncomputedAny, replaceComputedOptions } from './computed-types.ts';
import { type BaseDefinition, DEFAULT_CONCURRENCY, FUNCTION_BRAND } from './definition.ts';

type Options = Record<string, unknown>;

/** Checks the value of one option, and returns the properties that it adds to the definition. */
export type OptionRule = (value: unknown, option: string) => object;

export interface DefinitionRules<D extends { kind: string }> {
  kind: D['kind'];
  options: Record<string, OptionRule>;
  /** Checks combinations of options. `definition` lacks the properties of invalid options. */
  findProblems(definition: Partial<D>): string[];
  /** Returns `TypeContext.argTypes`. The default is an array with the type of each of `args`. */
  getArgTypes?(definition: D): object;
}

export function createDefinition<D extends { kind: string }, Result extends D>(
  rules: DefinitionRules<D>,
  options: object,
): Result {
  const { kind } = rules;
  if (typeof options !== 'object' || options === null) {
    throw new TypeError(`udf.${kind} takes one object, such as { args, returns, run }.`);
  }
  const computeTypes = createTypeComputer(rules, options as Options);
  const definition: object = {
    [FUNCTION_BRAND]: true,
    kind,
    ...(computeTypes && { computeTypes }),
  };
  const values = replaceComputedOptions(options as Options);
  const problems = findUnknownOptions(Object.keys(rules.options), options);
  for (const [option, applyRule] of Object.entries(rules.options)) {
    try {
      Object.assign(definition, applyRule(values[option], option));
    } catch (error) {
      problems.push((error as Error).message);
    }
  }
  problems.push(
    ...findBodyProblems(values),
    ...findUncomputedAny(options as Options),
    ...rules.findProblems(definition),
  );
  if (problems.length === 0) return Object.freeze(definition) as Result;
  throw new TypeError(`udf.${kind}:${problems.length > 1 ? '\n- ' : ' '}${problems.join('\n- ')}`);
}

export function findUnknownOptions(knownNames: string[], options: object): string[] {
  const unknownNames = Object.keys(options).filter((name) => !knownNames.includes(name));
  if (unknownNames.length === 0) return [];
  return [
    `There is no option ${unknownNames.join(' or ')}. The options are ${knownNames.join(', ')}.`,
  ];
}

function findBodyProblems({ run, setup, constants, memoize, deterministic }: Options): string[] {
  return [
    memoize === true &&
      deterministic === false &&
      'memoize reuses results, so it cannot be set with deterministic: false.',
    !run === !setup && 'Set exactly one of run and setup. setup returns the value of run.',
    constants && !setup && 'constants are passed to setup, so they require the setup option.',
  ].filter((problem) => typeof problem === 'string');
}

export function findDuplicateNames(fields: readonly FieldSpec[] = []): string[] {
  return [...Map.groupBy(fields, ({ name }) => name.toLowerCase())]
    .filter(([, duplicates]) => duplicates.length > 1)
    .map(([name]) => `The name ${name} is used twice. SQL ignores the case of names.`);
}

/** The function receives `fields` as single values, so they cannot be apache-arrow vectors. */
export function findArrowMisuse(fields: readonly FieldSpec[] = []): string[] {
  if (!fields.some(({ type }) => type.arrow)) return [];
  return ['asArrow() is for the columns of a vector function or of batches: true.'];
}

/**
 * The checks for a kind whose arguments are single values, and share a namespace with constants.
 */
export function findArgumentProblems({
  args = [],
  constants = [],
}: Partial<BaseDefinition<unknown>>): string[] {
  const fields = [...args, ...constants];
  return [...findDuplicateNames(fields), ...findArrowMisuse(fields)];
}

/** Returns true if `run` has each of `methodNames`, or without `methodNames`, is a function. */
export function isValidRun(run: unknown, methodNames?: readonly string[]): boolean {
  if (!methodNames) return typeof run === 'function';
  return methodNames.every((name) => typeof (run as Options)?.[name] === 'function');
}

/** Returns the rule for an optional value. `expected` completes "The option must be …". */
export function createOptionalRule(
  expected: string,
  isValid: (value: never) => boolean,
  defaultValue?: unknown,
): OptionRule {
  return (value, option) => {
    if (value === undefined) return { [option]: defaultValue };
    if (isValid(value as never)) return { [option]: value };
    throw new TypeError(`${option} must be ${expected}.`);
  };
}

export function createIntegerRule(min: number, defaultValue?: number): OptionRule {
  const isValid = (value: number): boolean =>
    Number.isInteger(value) && value >= min && value < 2 ** 31;
  return createOptionalRule(`an integer from ${min} to 2147483647`, isValid, defaultValue);
}

export function createBooleanRule(defaultValue: boolean): OptionRule {
  return createOptionalRule('true or false', (value) => typeof value === 'boolean', defaultValue);
}

export const typeRule: OptionRule = (value, option) => ({
  [option]: requireBareType(value, option),
});

export const argumentsRule: OptionRule = (value) => {
  if (!Array.isArray(value)) throw new TypeError('args must be an array, such as [t.string].');
  const args = Array.from(value, (item, i) => {
    const type = requireType(item, `args[${i}]`);
    return toField(type, type.argument.name ?? `_${i}`);
  });
  const index = args.findIndex((field, i) => !field.default && args[i - 1]?.default);
  if (index < 0) return { args };
  throw new TypeError(`args[${index}] needs a default, because args[${index - 1}] has one.`);
};

/** Like `requireFields`, but `t.any` stands for columns that a call determines. */
export function requireColumns(value: unknown, option: string): FieldSpec[] {
  if (isType(value) && value.spec.isAny) return [{ name: ALL_COLUMNS_NAME, type: value.spec }];
  return requireFields(value, option);
}

export const columnsRule: OptionRule = (value, option) => {
  const columns = requireColumns(value, option);
  if (columns.length === 0) throw new TypeError(`${option} needs at least one column.`);
  return { columns };
};

/** The rules for `CommonOptions` and `Body`. */
export const commonRules: Record<string, OptionRule> = {
  name: createOptionalRule('a non-empty string', (name) => typeof name === 'string' && name !== ''),
  comment: createOptionalRule('a string', (comment) => typeof comment === 'string', ''),
  deterministic: createBooleanRule(true),
  constants: (value = {}, option) => ({ constants: requireFields(value, option, true) }),
  run: createOptionalRule('a function', isValidRun),
  setup: createOptionalRule('a function', (setup) => typeof setup === 'function'),
};

/** The rules for `CallOptions`. */
export const callRules: Record<string, OptionRule> = {
  concurrency: createIntegerRule(1, DEFAULT_CONCURRENCY),
  timeoutMs: createIntegerRule(1),
  retries: createIntegerRule(0, 0),
  maxCallsPerSecondPerTask: createOptionalRule(
    'a number above 0',
    (rate) => Number.isFinite(rate) && rate > 0,
  ),
  memoize: createBooleanRule(false),
};
