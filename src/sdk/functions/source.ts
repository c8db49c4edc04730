import {
  type AnyType,
  type Fields,
  type FieldSpec,
  formatSqlType,
  getChildTypes,
  type Input,
  isTypeFactory,
  type Output,
  type OutputBatch,
  type OutputRow,
  type Type,
  type TypeSpec,
} from '../types/index.ts';
import type { TypeContext } from './computed-types.ts';
import {
  type ConnectorOptions,
  type ConnectorRules,
  connectorRules,
  type ConnectorRun,
  createConnector,
  findMissingMethods,
  type OptionsContext,
  valueTypeRule,
} from './connector.ts';
import type { AnyIterable, Awaitable, BaseDefinition, NoConstants } from './definition.ts';
import { columnsRule, createBooleanRule, findDuplicateNames } from './validate.ts';

export interface SourceDefinition extends BaseDefinition<ConnectorRun> {
  readonly kind: 'source';
  readonly columns: readonly FieldSpec[];
  /** The `batches` option. */
  readonly yieldsBatches: boolean;
  readonly partition?: TypeSpec;
  /** Set for a streaming source. */
  readonly offset?: TypeSpec;
}

export interface SourceFunction<
  R extends Fields = Fields,
  O extends Fields = Fields,
  P extends Type | undefined = Type | undefined,
  F extends Type | undefined = Type | undefined,
> extends SourceDefinition {
  /** Exists only at compile time, so that tsudf/testing can type the calls. */
  readonly '~types': { returns: R; options: O; partition: P; offset: F };
}

/** The value that a method receives for a type that may not be declared. */
export type OptionalInput<T extends Type | undefined> = T extends Type ? Input<T> : undefined;

type Condition<Value> =
  | { readonly operator: '=' | '!=' | '<' | '<=' | '>' | '>='; readonly value: Value }
  | { readonly operator: 'startsWith'; readonly value: Value & string }
  | { readonly operator: 'in'; readonly value: readonly Value[] }
  | { readonly operator: 'isNull' | 'isNotNull'; readonly value?: undefined };

/** A condition of the query's WHERE clause on one column. */
export type SourceFilter<R extends Fields = Fields> = {
  [K in keyof R & string]: { readonly column: K } & Condition<NonNullable<Input<R[K]>>>;
}[keyof R & string];

/** What the query needs. Spark applies each hint again, so a source may ignore any of them. */
export interface ScanHints<R extends Fields = Fields> {
  /** The columns that Spark reads, of which there is at least one. A row may omit the others. */
  readonly columns: readonly (keyof R & string)[];
  /** Spark keeps only the rows that satisfy all of these. */
  readonly filters: readonly SourceFilter<R>[];
  /** Spark needs at most this many rows. */
  readonly limit: number | undefined;
}

type SourceOutput<R extends Fields, B extends boolean> = Awaitable<
  AnyIterable<B extends true ? OutputBatch<R> : OutputRow<R> | readonly OutputRow<R>[]>
>;

type ReadMethods<P extends Type | undefined, Context, Result> = {
  /** Runs in one task for each partition, and yields its rows. */
  read(partition: OptionalInput<P>, context: Context): Result;
} & ([P] extends [Type]
  ? {
      /** Returns a descriptor for each partition. */
      getPartitions(context: Context): Awaitable<AnyIterable<Output<P>>>;
    }
  : unknown);

interface OffsetMethods<O extends Fields, F extends Type> {
  /** Returns the offset at which a query with a new checkpoint starts. */
  getInitialOffset(context: OptionsContext<O>): Awaitable<Output<F>>;
  /** Returns the end of the micro-batch that starts at `start`, or `start` if there are no rows. */
  getLatestOffset(context: OptionsContext<O> & { readonly start: Input<F> }): Awaitable<Output<F>>;
  /** Called when Spark no longer needs the rows before `end`. */
  commit?(context: OptionsContext<O> & { readonly end: Input<F> }): unknown;
}

type SourceRun<
  R extends Fields,
  O extends Fields,
  P extends Type | undefined,
  F extends Type | undefined,
  B extends boolean,
> = [F] extends [Type]
  ? OffsetMethods<O, F> &
      ReadMethods<
        P,
        OptionsContext<O> & ScanHints<R> & { readonly start: Input<F>; readonly end: Input<F> },
        SourceOutput<R, B>
      >
  : ReadMethods<P, OptionsContext<O> & ScanHints<R>, SourceOutput<R, B>>;

const OFFSET_METHODS = ['getInitialOffset', 'getLatestOffset'];
/** A checkpoint stores an offset as JSON, which has no exact form for these. */
const UNSTORABLE_KINDS = new Set(['variant', 'geometry', 'geography', 'calendarInterval', 'void']);

const rules: ConnectorRules<SourceDefinition> = {
  kind: 'source',
  options: {
    ...connectorRules,
    returns: columnsRule,
    batches: (value, option) => ({
      yieldsBatches: Reflect.get(createBooleanRule(false)(value, option), option),
    }),
    partition: valueTypeRule,
    offset: valueTypeRule,
  },
  methodNames: ['read', 'getPartitions', ...OFFSET_METHODS, 'commit'],
  findProblems: ({ columns, offset }) => [
    ...findDuplicateNames(columns),
    ...(offset ? findOffsetProblems(offset) : []),
  ],
  findMethodProblems: ({ partition, offset }, methods) => [
    ...findMissingMethods(methods, ['read']),
    ...findMissingMethods(methods, partition ? ['getPartitions'] : [], ', since partition is set'),
    ...findMissingMethods(methods, offset ? OFFSET_METHODS : [], ', since offset is set'),
    ...(!partition && methods.getPartitions
      ? ["getPartitions needs partition, the type of a partition's descriptor."]
      : []),
    ...[...OFFSET_METHODS, 'commit']
      .filter((name) => !offset && methods[name])
      .map((name) => `${name} needs offset, the type of a stream's offsets.`),
  ],
};

function findOffsetProblems(type: TypeSpec): string[] {
  if (UNSTORABLE_KINDS.has(type.kind))
    return [`offset cannot have ${formatSqlType(type)}. Use a struct, a map or a string.`];
  return getChildTypes(type).flatMap(findOffsetProblems);
}

export function defineSource<
  R extends Fields,
  O extends Fields = NoConstants,
  P extends Type | undefined = undefined,
  F extends Type | undefined = undefined,
  B extends boolean = false,
>(
  declaration: {
    /** The columns, or a function that computes them from the options. */
    returns: R | ((context: OptionsContext<NoInfer<O>>) => Awaitable<R | AnyType>);
    /** The type of a partition's descriptor. Without it, the source has one partition. */
    partition?: P;
    /** The type of a position in the source. With it, the source is a stream. */
    offset?: F;
    /** If true, `read` yields objects of columns instead of rows. */
    batches?: B;
  } & ConnectorOptions<O, SourceRun<R, O, P, F, B>>,
): NoInfer<SourceFunction<R, O, P, F>> {
  const returns: unknown = declaration?.returns;
  if (typeof returns !== 'function' || isTypeFactory(returns))
    return createConnector(rules, declaration);
  return createConnector(rules, {
    ...declaration,
    returns: ({ constants }: TypeContext<unknown>) => returns({ options: constants }),
  });
}
