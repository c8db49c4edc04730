// What sources and sinks have in common. Their `options` are the definition's constants, so they are
// typed, encoded and passed to `setup` in the same way.
import {
  containsAny,
  type Fields,
  type FieldSpec,
  type InputRow,
  requireBareType,
  requireFields,
} from '../types/index.ts';
import type {
  AnyRun,
  Awaitable,
  BaseDefinition,
  CommonOptions,
  SetupContext,
} from './definition.ts';
import {
  commonRules,
  createDefinition,
  createOptionalRule,
  type DefinitionRules,
  findArrowMisuse,
  findDuplicateNames,
  type OptionRule,
} from './validate.ts';

export interface OptionsContext<O extends Fields = Fields> {
  /** The query's options, with the defaults filled in. */
  readonly options: Readonly<InputRow<O>>;
}

export type ConnectorSetupContext<O extends Fields = Fields> = OptionsContext<O> &
  Omit<SetupContext, 'constants'>;

export type ConnectorOptions<O extends Fields, Run> = Omit<CommonOptions, 'deterministic'> & {
  /** The options that a query passes. One that has a default or is nullable may be omitted. */
  options?: O;
} & (
    | { run: NoInfer<Run>; setup?: never }
    | {
        run?: never;
        /** Runs once per thread, and again when options or secrets change. Returns `run`. */
        setup: (context: ConnectorSetupContext<NoInfer<O>>) => Awaitable<NoInfer<Run>>;
      }
  );

type Methods = Readonly<Record<string, AnyRun | undefined>>;

/** What the `setup` of a source's or a sink's definition returns. */
export interface ConnectorRun extends OptionsContext {
  readonly methods: Methods;
}

export interface ConnectorRules<D extends { kind: string }> extends DefinitionRules<D> {
  /** The names of all methods that `run` may have. */
  methodNames: readonly string[];
  /** Checks that `methods` has those that `definition` needs. */
  findMethodProblems(definition: Partial<D>, methods: Methods): string[];
}

/** Spark itself reads these options, or tsudf does. */
const RESERVED_OPTION_NAMES = ['name', 'checkpointlocation', 'queryname'];

const optionsRule: OptionRule = (value = {}, option) => ({
  constants: requireFields(value, option, true).map((field) =>
    field.type.nullable ? { default: { value: null }, ...field } : field,
  ),
});

/** The rule for the type of a value that one method returns and another receives. */
export const valueTypeRule: OptionRule = (value, option) => {
  if (value === undefined) return {};
  const type = requireBareType(value, option);
  if (containsAny(type) || type.arrow)
    throw new TypeError(`${option} cannot have t.any or asArrow().`);
  return { [option]: type };
};

export const connectorRules: Record<string, OptionRule> = {
  name: commonRules.name!,
  comment: commonRules.comment!,
  options: optionsRule,
  run: createOptionalRule('an object of methods', (run) => typeof run === 'object' && run !== null),
  setup: commonRules.setup!,
};

/** Returns a definition whose `setup` returns a `ConnectorRun`. */
export function createConnector<
  D extends BaseDefinition<ConnectorRun> & { kind: string },
  Result extends D,
>(rules: ConnectorRules<D>, declaration: object): Result {
  const findRunProblems = (definition: Partial<D>, methods: Methods): string[] => [
    ...findUnknownMethods(rules.methodNames, methods),
    ...rules.findMethodProblems(definition, methods),
  ];
  const findProblems = (definition: Partial<D>): string[] => [
    ...findOptionProblems(definition.constants),
    ...rules.findProblems(definition),
    ...(definition.run ? findRunProblems(definition, definition.run as unknown as Methods) : []),
  ];
  const definition = createDefinition<D, D>({ ...rules, findProblems }, declaration);
  const { run, setup = () => run } = definition as {
    run?: unknown;
    setup?: (context: ConnectorSetupContext) => unknown;
  };

  async function setUp({ constants, use, defer }: SetupContext): Promise<ConnectorRun> {
    const options = Object.freeze(constants);
    const methods = (await setup({ options, use, defer })) as Methods;
    const problems = findRunProblems(definition, methods ?? {});
    if (problems.length === 0) return { options, methods };
    throw new TypeError(`setup must return the value of run. ${problems.join(' ')}`);
  }

  const defaults = { args: [], deterministic: true };
  const connector: object = { ...defaults, ...definition, run: undefined, setup: setUp };
  return Object.freeze(connector) as Result;
}

/** `reason` completes "run needs the method …". */
export function findMissingMethods(methods: Methods, names: string[], reason = ''): string[] {
  return names
    .filter((name) => typeof methods[name] !== 'function')
    .map((name) => `run needs the method ${name}${reason}.`);
}

/** A misspelled optional method, such as `commit`, would never be called. */
function findUnknownMethods(names: readonly string[], methods: Methods): string[] {
  return Object.keys(methods)
    .filter((name) => typeof methods[name] === 'function' && !names.includes(name))
    .map((name) => `run cannot have the method ${name}. Its methods are ${names.join(', ')}.`);
}

function findOptionProblems(options: readonly FieldSpec[] = []): string[] {
  return [
    ...findDuplicateNames(options),
    ...findArrowMisuse(options),
    ...options
      .filter(({ name }) => RESERVED_OPTION_NAMES.includes(name.toLowerCase()))
      .map(({ name }) => `The option name ${name} is reserved. Rename options.${name}.`),
    ...options
      .filter(({ type }) => containsAny(type))
      .map(
        ({ name }) => `options.${name} cannot have t.any, because an option is parsed from text.`,
      ),
  ];
}
