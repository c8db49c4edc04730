// Reads each key's stored state from the input of a micro-batch, and returns its new state: see
// CALL_MODE_MICRO_BATCH in stream.proto.
import { type Column, takeRows } from '../../../arrow/index.ts';
import { createReader, createWriter, type Reader } from '../../../converters/index.ts';
import type { StatefulDefinition } from '../../../sdk/functions/index.ts';
import type { FieldSpec } from '../../../sdk/types/index.ts';
import { BOOLEAN, isView } from '../../calls/type-traits.ts';
import { areRowsEqual } from './column-equality.ts';
import { GroupCursor } from './cursor.ts';
import type { KeyState } from './key-state.ts';

const MAX_UPDATE_BYTES = 2 * 2 ** 20;

/** The columns of a state update. The stored state in the input has the same types. */
export function getStateFields({ state }: StatefulDefinition): FieldSpec[] {
  const fields = [{ name: 'state', type: state }];
  const element = { kind: 'long', nullable: false } as const;
  return [
    { name: 'state', type: { kind: 'struct', fields, nullable: true } },
    { name: 'timers', type: { kind: 'array', element, nullable: true } },
    { name: 'flag', type: BOOLEAN },
  ];
}

/** The position of a key's state as it was before the key's calls. */
interface StoredState {
  column: Column;
  row: number;
}

export class MicroBatchCursor extends GroupCursor {
  readonly #fields = getStateFields(this.call.definition as StatefulDefinition);
  readonly #writers = this.#fields.map(({ type }) => createWriter(type));
  readonly #hasTtl = (this.call.definition as StatefulDefinition).stateTtlMs !== undefined;
  readonly #isStateView = isView(this.#fields[0]!.type);
  /** For each unsent update, whether it restarts the time to live, or the state to compare it with. */
  readonly #ttlRestarts: (boolean | StoredState)[] = [];
  #readers: Reader[] = [];
  #stateColumn: Column | undefined;
  /** Set from `readState` until `addUpdate`, if the function has `stateTtlMs`. */
  #storedState: StoredState | undefined;

  /** The stored state of the group that has just started, or `undefined`. */
  readState(): unknown {
    if (this.#hasTtl) this.#storedState = { column: this.#stateColumn!, row: this.row };
    // A change to a view also changes the column.
    if (this.#isStateView) this.#copyStoredState();
    return (this.#readers[0]!(this.row) as { state: unknown } | null)?.state;
  }

  readTimers(): bigint[] {
    return (this.#readers[1]!(this.row) as bigint[] | null) ?? [];
  }

  /** True if the group's one row is a placeholder for a key that only has a timer due. */
  get isTimerOnly(): boolean {
    return this.#readers[2]!(this.row) === true;
  }

  /** Records the key's new state. Returns a promise only if it has to wait. */
  addUpdate({ value, isSet, isRead }: KeyState, times: bigint[]): Promise<void> | undefined {
    const [stateWriter, timersWriter] = this.#writers;
    stateWriter!.write(value === undefined ? null : { state: value });
    timersWriter!.write(times);
    this.#ttlRestarts.push(isSet || (isRead && (this.#storedState ?? false)));
    this.#storedState = undefined;
    const byteLength = stateWriter!.byteLength + timersWriter!.byteLength;
    return byteLength > MAX_UPDATE_BYTES ? this.sendUpdates() : undefined;
  }

  async sendUpdates(): Promise<void> {
    const { length } = this.#writers[0]!;
    if (length === 0) return;
    const columns = this.call.context.runConversion(() => this.#finishUpdates());
    await this.output.send({ length, columns, lastForInput: false, stateUpdates: true });
  }

  protected override bindColumns(columns: Column[]): void {
    super.bindColumns(columns);
    const stateColumns = columns.slice(-this.#fields.length);
    this.#stateColumn = stateColumns[0];
    this.#readers = this.#fields.map(({ type }, i) => createReader(type, stateColumns[i]!));
  }

  protected override async finishBatch(): Promise<void> {
    await this.sendUpdates();
    // The batch's buffers are released next, and the current key may continue in the next batch.
    this.#copyStoredState();
    await super.finishBatch();
  }

  #copyStoredState(): void {
    const stored = this.#storedState;
    if (stored) this.#storedState = { column: takeRows(stored.column, [stored.row]), row: 0 };
  }

  #finishUpdates(): Column[] {
    const [stateWriter, timersWriter, flagWriter] = this.#writers;
    const states = stateWriter!.finish();
    for (const [row, restart] of this.#ttlRestarts.splice(0).entries()) {
      const isKnown = typeof restart === 'boolean';
      flagWriter!.write(
        isKnown ? restart : !areRowsEqual(restart.column, restart.row, states, row),
      );
    }
    return [states, timersWriter!.finish(), flagWriter!.finish()];
  }
}
