// The runtime's extension point. A function kind is one `KindHandler`, listed in index.ts.
import type {
  FunctionKind,
  GroupOptions,
  SortColumn,
  StateOptions,
} from '../../generated/tsudf/module_pb.ts';
import type { CallList, CallMode, Call as CallRequest } from '../../generated/tsudf/stream_pb.ts';
import type { Definition } from '../../sdk/functions/index.ts';
import type { FieldSpec, TypeSpec } from '../../sdk/types/index.ts';
import type { CallArguments } from '../calls/arguments.ts';
import type { InputBatch, ResponseBatch } from '../calls/batch.ts';
import type { CallContext } from '../context/call-context.ts';

export interface KindHandler<D extends Definition = Definition> {
  getSignature(definition: D): KindSignature;
  /** For each mode that the kind supports, returns how a call of `definition` runs. */
  readonly modes: {
    readonly [Mode in CallMode]?: (definition: D, request?: Partial<CallRequest>) => CallSpec;
  };
  /** If set, `run` is an object with these methods instead of a function. */
  readonly runMethods?: readonly string[];
}

type MessageFields<Message> = Partial<Omit<Message, '$typeName' | '$unknown'>>;

/** The fields of a bundle header's Signature that depend on the kind: see module.proto. */
export interface KindSignature {
  readonly kind: FunctionKind;
  readonly results: readonly FieldSpec[];
  readonly state?: readonly FieldSpec[];
  /** The number of rows that the plugin keeps in flight. The default is 1. */
  readonly concurrency?: number;
  readonly memoize?: boolean | undefined;
  readonly grouping?: MessageFields<Omit<GroupOptions, 'order' | 'rightOrder'>> &
    Partial<Record<'order' | 'rightOrder', MessageFields<SortColumn>[]>>;
  readonly stateOptions?: MessageFields<StateOptions>;
  readonly writeModes?: string[];
}

/** The inputs, response columns and operator of one function in one CallMode. */
export interface CallSpec {
  readonly operator: Operator;
  /** One field for each of the call's inputs. */
  readonly args: readonly FieldSpec[];
  /** The types of the call's columns in a response. */
  readonly results: readonly TypeSpec[];
  /** The columns of a response that has BatchMetadata.state_updates. */
  readonly stateUpdateFields?: readonly FieldSpec[];
  /** A row may be read more than once, so the function must not be able to mutate its column. */
  readonly rereadsInput?: boolean;
  /**
   * Input buffers may be in use after their batch's last response, whatever the types of `args`.
   */
  readonly retainsInput?: boolean;
}

/** Runs the calls of a stage. */
export interface Operator<C extends Call = Call> {
  /** The name in protocol errors. */
  readonly name: string;
  /**
   * Whether a stage has exactly one call, several calls that read only the input, or several calls
   * that may also read the results of earlier ones. The calls of a stage have the same operator.
   */
  readonly composition: 'single' | 'independent' | 'chained';
  /** Checks the input columns that `list` reserves for the operator, such as the group column. */
  checkColumns?(list: CallList, inputFields: readonly FieldSpec[]): void;
  run(stage: Stage<C>, input: AsyncGenerator<InputBatch>): AsyncGenerator<ResponseBatch>;
}

/** A CallList that has been checked and bound to its functions. */
export interface Stage<C extends Call = Call> {
  readonly list: CallList;
  readonly operator: Operator;
  readonly calls: readonly C[];
  readonly inputFields: readonly FieldSpec[];
  readonly outputFields: readonly FieldSpec[];
}

export interface Call<D extends Definition = Definition, Run = unknown> {
  readonly request: CallRequest;
  readonly context: CallContext;
  readonly definition: D;
  readonly spec: CallSpec;
  readonly args: CallArguments;
  /** The call's response columns, in the client's layout. An intermediate call has none. */
  readonly outputFields: readonly FieldSpec[];
  /** The definition's `run`, or the result of its `setup`. It is set before the operator starts. */
  run: Run;
}
