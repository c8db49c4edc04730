// The harness of a stateful function. It keeps the states as Spark's state store would.
import { CallMode } from '../../generated/tsudf/stream_pb.ts';
import type { StatefulDefinition } from '../../sdk/functions/index.ts';
import type { Fields, Input, InputRow, OutputRow, Type } from '../../sdk/types/index.ts';
import type { Row } from '../arguments.ts';
import type { Driver } from '../driver.ts';
import {
  getKey,
  getSortValue,
  groupByKey,
  runGroups,
  selectColumns,
  sortRows,
  type TableRecord,
} from '../groups.ts';
import { compareValues } from '../ordering.ts';
import { fromStoredValue } from '../stored-values.ts';
import type { Harness, StatefulHarnessOptions, TableRow } from '../types.ts';

/** Each of `processRows`, `advanceWatermark` and `advanceClock` runs one micro-batch. */
export interface StatefulHarness<
  I extends Fields,
  R extends Fields,
  K extends Fields,
  S extends Type,
> extends Harness {
  /** Runs a batch query on `rows`. It neither reads nor changes the stream's states. */
  call(rows: Iterable<TableRow<K & I>>): Promise<InputRow<K & R>[]>;
  /** With `timeMode: 'event'`, drops the rows that are not after the watermark. */
  processRows(rows: Iterable<TableRow<K & I>>): Promise<InputRow<K & R>[]>;
  advanceWatermark(time: Temporal.Instant | Date): Promise<InputRow<K & R>[]>;
  /** Advances the processing time by a duration, such as `{ minutes: 5 }`. */
  advanceClock(duration: Temporal.DurationLike): Promise<InputRow<K & R>[]>;
  getState(key: OutputRow<K>): Promise<Input<S> | undefined>;
  getTimers(key: OutputRow<K>): Promise<Temporal.Instant[]>;
}

interface StoreEntry {
  key: Row;
  stored: { state: unknown } | null;
  /** In microseconds since the epoch. */
  timers: bigint[];
  updatedAtMs: number;
}

/** @internal */
export function createStatefulMethods(
  definition: StatefulDefinition,
  driver: Driver,
  options: StatefulHarnessOptions,
): object {
  const { keys, args, order = [], timeMode, stateTtlMs = Infinity, eventTimeColumn } = definition;
  const { watermarkColumn = args.find(({ type }) => type.kind === 'timestamp')?.name } = options;
  let entries: StoreEntry[] = [];
  let watermarkMs = 0;
  let clockMs = options.processingTime?.epochMilliseconds ?? Date.now();

  const toInputRows = (table: Iterable<TableRecord>): { key: Row; values: Row }[] =>
    sortRows(table, order, args).map((row) => ({
      key: getKey(keys, row),
      values: selectColumns(args, row),
    }));
  const getLiveState = ({ stored, updatedAtMs }: StoreEntry): StoreEntry['stored'] =>
    clockMs - updatedAtMs < stateTtlMs ? stored : null;
  const findEntry = (key: TableRecord): StoreEntry | undefined =>
    entries.find((entry) => compareValues(entry.key, getKey(keys, key)) === 0);

  function isLate(row: TableRecord): boolean {
    if (timeMode !== 'event') return false;
    if (watermarkColumn === undefined)
      throw new TypeError('input has no t.timestamp column, so set the option watermarkColumn.');
    return isAtOrBefore(getSortValue(row, watermarkColumn, args), watermarkMs);
  }

  async function runMicroBatch(table: TableRecord[], newWatermarkMs: number): Promise<object[]> {
    const dueMicros = BigInt(timeMode === 'event' ? newWatermarkMs : clockMs) * 1000n;
    const states = groupByKey([
      ...entries,
      ...toInputRows(table.filter((row) => !isLate(row))),
    ]).map((members) => ({
      entry: members.find((member) => 'timers' in member) ?? {
        key: members[0]!.key,
        stored: null,
        timers: [],
        updatedAtMs: clockMs,
      },
      rows: members.flatMap((member) => ('values' in member ? [member.values] : [])),
    }));
    const called = [
      ...states.filter(({ rows }) => rows.length > 0),
      ...states.filter(({ entry, rows }) => rows.length === 0 && entry.timers[0]! <= dueMicros),
    ];
    const groups = called.map(({ entry, rows }) => ({
      key: entry.key,
      rows: (rows.length > 0 ? rows : [args.map(() => null)]).map((row, i) =>
        i === 0
          ? [...row, getLiveState(entry), entry.timers, rows.length === 0]
          : [...row, null, null, null],
      ),
    }));
    const updates: unknown[][] = [];
    const results = await runGroups(definition, driver, groups, {
      mode: CallMode.MICRO_BATCH,
      microBatch: { watermarkMs: BigInt(newWatermarkMs), processingTimeMs: BigInt(clockMs) },
      onStateUpdate: (values) => updates.push(values),
    });
    results.forEach(checkEventTime);
    // As in Spark, a micro-batch that fails changes no state.
    for (const [i, [stored, timers, isSet]] of updates.entries())
      Object.assign(called[i]!.entry, { stored, timers }, isSet ? { updatedAtMs: clockMs } : {});
    entries = states
      .map(({ entry }) => entry)
      .filter((entry) => entry.stored || entry.timers.length);
    watermarkMs = newWatermarkMs;
    return results;
  }

  function checkEventTime(row: TableRecord): void {
    if (eventTimeColumn === undefined) return;
    if (!isAtOrBefore(getSortValue(row, eventTimeColumn, definition.columns), watermarkMs)) return;
    const watermark = Temporal.Instant.fromEpochMilliseconds(watermarkMs);
    throw new RangeError(
      `The function returned a row whose ${eventTimeColumn} is not after the previous watermark, ${watermark}.`,
    );
  }

  return {
    async call(table: Iterable<TableRecord>) {
      const groups = groupByKey(toInputRows(table)).map((members) => ({
        key: members[0]!.key,
        rows: members.map(({ values }) => values),
      }));
      return runGroups(definition, driver, groups, { mode: CallMode.CALL });
    },
    processRows: (table: Iterable<TableRecord>) => runMicroBatch([...table], watermarkMs),
    async advanceWatermark(time: Temporal.Instant | Date) {
      const newWatermarkMs = time instanceof Date ? time.getTime() : time.epochMilliseconds;
      if (newWatermarkMs >= watermarkMs) return runMicroBatch([], newWatermarkMs);
      const watermark = Temporal.Instant.fromEpochMilliseconds(watermarkMs);
      throw new RangeError(`The watermark is ${watermark}, and cannot move back to ${time}.`);
    },
    async advanceClock(duration: Temporal.DurationLike) {
      const durationMs = Math.trunc(Temporal.Duration.from(duration).total('milliseconds'));
      if (durationMs < 0) throw new RangeError(`The clock cannot advance by ${durationMs} ms.`);
      clockMs += durationMs;
      return runMicroBatch([], watermarkMs);
    },
    async getState(key: TableRecord) {
      const entry = findEntry(key);
      const stored = entry && getLiveState(entry);
      return stored ? fromStoredValue(definition.state, stored.state) : undefined;
    },
    getTimers: async (key: TableRecord) =>
      (findEntry(key)?.timers ?? []).map((micros) => new Temporal.Instant(micros * 1000n)),
  };
}

function isAtOrBefore(time: unknown, limitMs: number): boolean {
  if (time instanceof Date) return time.getTime() <= limitMs;
  return time instanceof Temporal.Instant && time.epochNanoseconds <= BigInt(limitMs) * 1_000_000n;
}
