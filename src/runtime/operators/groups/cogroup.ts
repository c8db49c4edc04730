// A cogroup function: one call for each key, with that key's rows from two tables. A group's left
// rows arrive first, so they are buffered while the function reads the right rows ahead of them.
import { type Column, decodeBatch, encodeBatch, encodeSchema } from '../../../arrow/index.ts';
import { createReader, type Reader } from '../../../converters/index.ts';
import { FunctionKind } from '../../../generated/tsudf/module_pb.ts';
import { CallMode } from '../../../generated/tsudf/stream_pb.ts';
import type { CogroupDefinition } from '../../../sdk/functions/index.ts';
import type { FieldSpec } from '../../../sdk/types/index.ts';
import { BOOLEAN } from '../../calls/type-traits.ts';
import type { KindHandler } from '../operator.ts';
import {
  createRangeReader,
  GroupCursor,
  GroupIterator,
  type RangeReader,
  type RowSource,
} from './cursor.ts';
import {
  addResult,
  createGroupOperator,
  createGroupSpec,
  describeGrouping,
  type GroupedCall,
} from './operator.ts';
import { SpillQueue } from './spill-queue.ts';

export const cogroupHandler: KindHandler<CogroupDefinition> = {
  getSignature: (definition) => ({
    kind: FunctionKind.COGROUP,
    results: definition.columns,
    grouping: {
      ...describeGrouping(definition),
      right: encodeSchema(definition.right),
      rightOrder: [...definition.rightOrder],
    },
  }),
  modes: {
    [CallMode.CALL]: (definition) =>
      createGroupSpec(cogroupOperator, definition, [
        ...definition.right,
        { name: 'isRight', type: BOOLEAN },
      ]),
  },
};

const cogroupOperator = createGroupOperator<CogroupDefinition>(
  'cogroup',
  ({ definition, run }, output, cursorArguments) => {
    const cursor = new CogroupCursor(...cursorArguments);
    return {
      cursor,
      callGroup() {
        const [left, right] = [new GroupIterator(cursor.left), new GroupIterator(cursor)];
        return addResult(definition, output, run!(left, right, cursor.createContext()));
      },
      [Symbol.dispose]: () => cursor.left.clear(),
    };
  },
);

/** Reads the right rows itself, and assigns the left rows of each batch to `left`. */
class CogroupCursor extends GroupCursor {
  readonly left: LeftRows = new LeftRows(this, this.call);
  #isRight: Reader = () => false;

  override nextGroupInBatch(): boolean {
    this.left.clear();
    return super.nextGroupInBatch();
  }

  /** The function reads two tables in any order, so an error shows only the key. */
  protected override getShownFields(): readonly FieldSpec[] {
    return [];
  }

  protected override bindColumns(columns: Column[]): void {
    const { args, right, batches } = this.call.definition as CogroupDefinition;
    this.left.bindColumns(columns.slice(0, args.length));
    this.readRange = createRangeReader(right, columns.slice(args.length), batches);
    this.#isRight = createReader(BOOLEAN, columns.at(-1)!);
  }

  protected override startRange(end: number): void {
    super.startRange(end);
    const start = this.row;
    while (this.row < end && !this.#isRight(this.row)) this.row++;
    this.left.startRange(start, this.row, this.batchLength);
  }

  protected override finishBatch(): Promise<void> {
    this.left.bufferUnreadRows(this.batchLength);
    return super.finishBatch();
  }
}

interface RowRange {
  start: number;
  end: number;
}

/** The unread left rows of the current group: those of earlier batches, then the current batch's. */
class LeftRows implements RowSource {
  isAtBatchEnd = false;
  readonly #cursor: GroupCursor;
  readonly #call: GroupedCall;
  readonly #buffer = new SpillQueue();
  /** The unread rows of each buffered batch, oldest first. */
  readonly #bufferedRanges: RowRange[] = [];
  /** Reads the oldest buffered batch, once it has been taken from `#buffer`. */
  #readBuffered: RangeReader | undefined;
  readonly #currentRange: RowRange = { start: 0, end: 0 };
  #readCurrent: RangeReader = () => undefined;
  #columns: Column[] = [];

  constructor(cursor: GroupCursor, call: GroupedCall) {
    this.#cursor = cursor;
    this.#call = call;
  }

  get groupId(): number {
    return this.#cursor.groupId;
  }

  get hasRow(): boolean {
    return this.#currentRange.start < this.#currentRange.end || this.#bufferedRanges.length > 0;
  }

  loadNextBatch(): Promise<boolean> {
    return this.#cursor.loadNextBatch();
  }

  readNext(): unknown {
    const range = this.#bufferedRanges[0] ?? this.#currentRange;
    const isBuffered = range !== this.#currentRange;
    const read = isBuffered ? (this.#readBuffered ??= this.#restoreBatch()) : this.#readCurrent;
    const { start } = range;
    range.start = this.#call.definition.batches ? range.end : start + 1;
    if (isBuffered && range.start === range.end) {
      this.#bufferedRanges.shift();
      this.#readBuffered = undefined;
    }
    this.#call.context.monitor.recordProgress();
    return read(start, range.start);
  }

  bindColumns(columns: Column[]): void {
    this.#columns = columns;
    this.#readCurrent = this.#createReader(columns);
  }

  startRange(start: number, end: number, batchLength: number): void {
    this.#currentRange.start = start;
    this.#currentRange.end = end;
    this.isAtBatchEnd = end === batchLength;
  }

  bufferUnreadRows(batchLength: number): void {
    const range = this.#currentRange;
    if (range.start === range.end) return;
    this.#buffer.push(encodeBatch({ length: batchLength, columns: this.#columns }));
    this.#bufferedRanges.push({ ...range });
    range.start = range.end;
  }

  clear(): void {
    this.#currentRange.start = this.#currentRange.end;
    this.#bufferedRanges.length = 0;
    this.#readBuffered = undefined;
    this.#buffer[Symbol.dispose]();
  }

  #restoreBatch(): RangeReader {
    const fields = this.#columns.map(({ type }, i): FieldSpec => ({ name: `_${i}`, type }));
    return this.#createReader(decodeBatch(this.#buffer.shift(), fields).columns);
  }

  #createReader(columns: readonly Column[]): RangeReader {
    const { args, batches } = this.#call.definition;
    return createRangeReader(args, columns, batches);
  }
}
