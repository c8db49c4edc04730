// Generates the loops that call a user's function. V8 inlines a call only at a site that has seen
// one target, so each function gets its own copy of them. Only numbers are interpolated into the
// source, never a name that the user chose.
import { SharedStateIndex } from '../../common/index.ts';
import type { Reader } from '../../converters/index.ts';
import type { AnyAggregateRun, AnyRun } from '../../sdk/functions/index.ts';
import type { CallContext } from '../context/call-context.ts';
import type { SkipMask } from './arguments.ts';

/** The destination of a function's results. */
export interface ResultWriter {
  readonly byteLength: number;
  write(value: unknown): void;
  writeNull(): void;
  /** A faster form of `CompiledLoops.write`. If it returns false, it has written no row. */
  tryWriteAll?(results: unknown[], start: number, end: number, skipMarker: symbol): boolean;
}

/** The rows from `start` up to `end` of a batch. */
export interface Chunk {
  start: number;
  end: number;
  readonly readers: Reader[];
  /** For each argument, its values from `start` on. */
  values: unknown[][];
}

/** The reason that a loop stopped before its last row, and the row at which it stopped. */
export type LoopExit =
  | { row: number; reason: 'pause' }
  | { row: number; reason: 'error'; thrown: unknown }
  | { row: number; reason: 'promise'; promise: PromiseLike<unknown> };

/** Pauses when `output` exceeds `maxBytes`, at `deadlineTick`, or on cancellation. */
type CallLoop = (
  run: AnyRun,
  chunk: Chunk,
  startRow: number,
  skipMask: SkipMask,
  output: ResultWriter,
  maxBytes: number,
  sharedState: Int32Array,
  deadlineTick: number,
) => LoopExit | undefined;

export interface CompiledLoops {
  /** Converts the arguments into `chunk.values`, which `call` then reads. */
  read(chunk: Chunk, skipMask: SkipMask): LoopExit | undefined;
  call: CallLoop;
  readAndCall: CallLoop;
  write(
    results: unknown[],
    start: number,
    end: number,
    skipMarker: symbol,
    output: ResultWriter,
  ): LoopExit | undefined;
  bind(run: AnyRun, readers: Reader[]): (row: number) => unknown;
  /** Adds each row to the state of its group. Returns early on cancellation. */
  fold(
    run: AnyAggregateRun,
    readers: Reader[],
    skipMask: SkipMask,
    groupIndexes: ArrayLike<number>,
    states: unknown[],
    sharedState: Int32Array,
  ): void;
  /** Returns `aggregateState` with the rows from `start` up to `end` added. */
  addRange(
    run: AnyAggregateRun,
    readers: Reader[],
    skipMask: SkipMask,
    start: number,
    end: number,
    aggregateState: unknown,
    context: CallContext,
  ): unknown;
}

const loopsByFunction = new WeakMap<object, CompiledLoops[]>();
let compiledCount = 0;

export function getCompiledLoops(run: object, arity: number): CompiledLoops {
  const loopsByArity = loopsByFunction.getOrInsertComputed(run, () => []);
  // V8 shares type feedback among functions that are compiled from identical source, so each source
  // has a unique number.
  return (loopsByArity[arity] ??= new Function(
    'checkState',
    `'use strict'; // ${compiledCount++}\n${generateLoops(arity)}`,
  )(checkState) as CompiledLoops);
}

/** Checks what the aggregate's method `methodName` returned as the new state. */
export function checkState(methodName: string, state: unknown): unknown {
  if (state === undefined) throw new TypeError(`${methodName} must return the state.`);
  if (state instanceof Promise) throw new TypeError(`${methodName} cannot be async.`);
  return state;
}

function generateLoops(arity: number): string {
  const mapArguments = (format: (i: number) => string, separator = ', '): string =>
    Array.from({ length: arity }, (_, i) => format(i)).join(separator);
  const declareReaders = mapArguments((i) => `const read${i} = readers[${i}];`, ' ');
  const declareValues = mapArguments((i) => `const values${i} = chunk.values[${i}];`, ' ');
  const readArguments = mapArguments((i) => `read${i}(row)`);
  return `return {
    read(chunk, skipMask) {
      const { readers } = chunk;
      ${declareReaders} ${declareValues}
      const { start, end } = chunk;
      let row = start;
      try {
        for (; row < end; row++) {
          if (skipMask !== undefined && skipMask[row] !== 0) continue;
          ${mapArguments((i) => `values${i}[row - start] = read${i}(row);`, ' ')}
        }
      } catch (thrown) {
        return { row, reason: 'error', thrown };
      }
    },

    call${generateCallLoop(
      declareValues,
      mapArguments((i) => `values${i}[row - start]`),
    )},

    readAndCall${generateCallLoop(`const { readers } = chunk; ${declareReaders}`, readArguments)},

    write(results, row, end, skipMarker, output) {
      try {
        for (; row < end; row++) {
          const result = results[row];
          if (typeof result === 'symbol' && result === skipMarker) output.writeNull();
          else output.write(result);
        }
      } catch (thrown) {
        return { row, reason: 'error', thrown };
      }
    },

    bind(run, readers) {
      ${declareReaders}
      return (row) => run(${readArguments});
    },

    fold(run, readers, skipMask, groupIndexes, states, sharedState) {
      ${declareReaders}
      for (let row = 0; row < groupIndexes.length && sharedState[${SharedStateIndex.cancelled}] === 0; row++) {
        if (skipMask !== undefined && skipMask[row] !== 0) continue;
        const group = groupIndexes[row];
        const previous = states[group];
        const current = previous === undefined ? checkState('init', run.init()) : previous;
        states[group] = checkState('add', run.add(current, ${readArguments}));
        sharedState[${SharedStateIndex.progress}]++;
      }
    },

    addRange(run, readers, skipMask, start, end, aggregateState, { observer, monitor }) {
      ${declareReaders}
      for (let row = start; row < end; row++) {
        if (skipMask !== undefined && skipMask[row] !== 0) continue;
        observer.rowsIn++;
        aggregateState = checkState('add', run.add(aggregateState, ${readArguments}));
        monitor.recordProgress();
      }
      return aggregateState;
    },
  };`;
}

function generateCallLoop(locals: string, args: string): string {
  return `(run, chunk, row, skipMask, output, maxBytes, sharedState, deadlineTick) {
    ${locals}
    const { start, end } = chunk;
    try {
      for (; row < end; row++) {
        if (skipMask !== undefined && skipMask[row] !== 0) {
          output.writeNull();
          continue;
        }
        const result = run(${args});
        if (typeof result === 'object' && result !== null && typeof result.then === 'function') {
          return { row, reason: 'promise', promise: result };
        }
        output.write(result);
        sharedState[${SharedStateIndex.progress}]++;
        if (output.byteLength > maxBytes || sharedState[${SharedStateIndex.cancelled}] !== 0 || sharedState[${SharedStateIndex.tick}] >= deadlineTick)
          return { row: row + 1, reason: 'pause' };
      }
    } catch (thrown) {
      return { row, reason: 'error', thrown };
    }
  }`;
}
