// A stateful function: for each key, one call of `onRows`, and then one of `onTimer` for each timer
// that is due. In a batch query a key has no stored state, and all of its timers become due.
import { createProtocolError, isThenable } from '../../../common/index.ts';
import { createWriter } from '../../../converters/index.ts';
import { FunctionKind, TimeMode } from '../../../generated/tsudf/module_pb.ts';
import { CallMode, type MicroBatch } from '../../../generated/tsudf/stream_pb.ts';
import {
  type AnyStatefulRun,
  type GroupContext,
  STATEFUL_METHODS,
  type StatefulContext,
  type StatefulDefinition,
} from '../../../sdk/functions/index.ts';
import type { OutputBuffer } from '../../calls/output-buffer.ts';
import type { KindHandler } from '../operator.ts';
import { GroupCursor, GroupIterator } from './cursor.ts';
import { fromEpochMicros, KeyState, KeyTimers } from './key-state.ts';
import { getStateFields, MicroBatchCursor } from './micro-batch.ts';
import {
  addResult,
  createGroupOperator,
  createGroupSpec,
  describeGrouping,
  type GroupedCall,
} from './operator.ts';

/** Stops an `onTimer` that always adds another timer that is due. */
const MAX_CHAINED_TIMER_COUNT = 1_000_000;

const MAX_CHECKED_STATE_BYTES = 2 ** 20;

const TIME_MODES = { none: TimeMode.NONE, event: TimeMode.EVENT, processing: TimeMode.PROCESSING };

export const statefulHandler: KindHandler<StatefulDefinition> = {
  getSignature: (definition) => ({
    kind: FunctionKind.STATEFUL,
    results: definition.columns,
    state: [{ name: 'state', type: definition.state }],
    grouping: describeGrouping(definition),
    stateOptions: {
      timeMode: TIME_MODES[definition.timeMode],
      ttlMs: BigInt(definition.stateTtlMs ?? 0),
      eventTimeColumn: definition.eventTimeColumn ?? '',
    },
  }),
  modes: {
    [CallMode.CALL]: (definition) => createGroupSpec(batchOperator, definition),
    [CallMode.MICRO_BATCH]: (definition) => ({
      ...createGroupSpec(microBatchOperator, definition, getStateFields(definition)),
      stateUpdateFields: getStateFields(definition),
    }),
  },
  runMethods: STATEFUL_METHODS,
};

const batchOperator = createGroupOperator<StatefulDefinition>(
  'stateful',
  (call, output, cursorArguments) => {
    const cursor = new GroupCursor(...cursorArguments);
    const caller = new KeyCaller(call, cursor, output, undefined);
    // A final state is converted and discarded, so that a value fails here if it would in a stream.
    const stateWriter = createWriter(getStateFields(call.definition)[0]!.type);
    return {
      cursor,
      async callGroup() {
        const state = new KeyState(undefined);
        await caller.callKey(state, [], true);
        if (state.value === undefined) return;
        stateWriter.write({ state: state.value });
        if (stateWriter.byteLength > MAX_CHECKED_STATE_BYTES) stateWriter.finish();
      },
    };
  },
);

const microBatchOperator = createGroupOperator<StatefulDefinition>(
  'micro-batch',
  (call, output, cursorArguments, { microBatch }) => {
    if (!microBatch) throw createProtocolError('A MICRO_BATCH call needs CallList.micro_batch.');
    const cursor = new MicroBatchCursor(...cursorArguments);
    const caller = new KeyCaller(call, cursor, output, microBatch);
    return {
      cursor,
      async callGroup() {
        const { isTimerOnly } = cursor;
        if (isTimerOnly) call.context.observer.rowsIn--;
        const state = new KeyState(cursor.readState());
        const times = cursor.readTimers();
        await caller.callKey(state, times, !isTimerOnly);
        const pending = cursor.addUpdate(state, times);
        if (pending) await pending;
      },
      finish: () => cursor.sendUpdates(),
    };
  },
);

class KeyContext implements StatefulContext {
  readonly state: KeyState;
  readonly timers: KeyTimers;
  watermark: Temporal.Instant;
  processingTime: Temporal.Instant;
  readonly #group: GroupContext;

  constructor(group: GroupContext, state: KeyState, timers: KeyTimers, clocks: Clocks) {
    this.#group = group;
    this.state = state;
    this.timers = timers;
    this.watermark = clocks.watermark;
    this.processingTime = clocks.processingTime;
  }

  get key(): GroupContext['key'] {
    return this.#group.key;
  }
}

type Clocks = Pick<StatefulContext, 'watermark' | 'processingTime'>;

class KeyCaller {
  readonly #definition: StatefulDefinition;
  readonly #run: AnyStatefulRun;
  readonly #cursor: GroupCursor;
  readonly #output: OutputBuffer;
  readonly #clocks: Clocks;
  /** The clock that timers follow. */
  readonly #timerClock: keyof Clocks;
  readonly #clockMicros: bigint;
  readonly #isBatchQuery: boolean;
  readonly #timerProblem: string | undefined;

  constructor(
    { definition, run }: GroupedCall<StatefulDefinition>,
    cursor: GroupCursor,
    output: OutputBuffer,
    microBatch: MicroBatch | undefined,
  ) {
    this.#definition = definition;
    this.#run = run!;
    this.#cursor = cursor;
    this.#output = output;
    const { watermarkMs = 0n, processingTimeMs = BigInt(Date.now()) } = microBatch ?? {};
    this.#clocks = {
      watermark: fromEpochMicros(watermarkMs * 1000n),
      processingTime: fromEpochMicros(processingTimeMs * 1000n),
    };
    this.#timerClock = definition.timeMode === 'event' ? 'watermark' : 'processingTime';
    this.#clockMicros = this.#clocks[this.#timerClock].epochNanoseconds / 1000n;
    this.#isBatchQuery = !microBatch;
    if (definition.timeMode === 'none')
      this.#timerProblem = "timers.add needs timeMode to be 'event' or 'processing'.";
    else if (!run!.onTimer) this.#timerProblem = 'timers.add needs run to have onTimer.';
  }

  /** Runs the calls of the key at the cursor. They update `state` and `times` in place. */
  async callKey(state: KeyState, times: bigint[], hasRows: boolean): Promise<void> {
    const cursor = this.#cursor;
    const timers = new KeyTimers(times, state, this.#timerProblem);
    const context = new KeyContext(cursor.createContext(), state, timers, this.#clocks);
    if (hasRows) await this.#addResult(this.#run.onRows(new GroupIterator(cursor), context));
    let remainingCount = times.length + MAX_CHAINED_TIMER_COUNT;
    let clockMicros = this.#clockMicros;
    while (times.length > 0 && (this.#isBatchQuery || times[0]! <= clockMicros)) {
      const micros = times.shift()!;
      const time = fromEpochMicros(micros);
      if (remainingCount-- === 0) throw createEndlessTimerError(time);
      // In a batch query, the clock advances to each timer in turn.
      if (micros > clockMicros) [clockMicros, context[this.#timerClock]] = [micros, time];
      // A checkpoint may have timers from code that had `onTimer`.
      const pending = this.#addResult(this.#run.onTimer?.(time, context));
      if (pending) await pending;
    }
    state.isClosed = true;
  }

  /** A method that only changes the state may return nothing. */
  #addResult(result: unknown): PromiseLike<void> | undefined {
    if (isThenable(result)) return result.then((rows) => this.#addResult(rows));
    return result === undefined ? undefined : addResult(this.#definition, this.#output, result);
  }
}

function createEndlessTimerError(time: Temporal.Instant): RangeError {
  return new RangeError(
    `onTimer has added more than ${MAX_CHAINED_TIMER_COUNT} timers that were already due for one key, the last at ${time}. ` +
      'In a batch query every timer is due, so a repeating timer needs a condition that ends it.',
  );
}
