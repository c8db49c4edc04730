import {
  WriteOperation_SaveMode as SaveMode,
  WriteOperation_SaveTable_TableSaveMethod as TableSaveMethod,
  type WriteStreamOperationStart,
} from '../../generated/spark/connect_pb.ts';
import { createCommandPlan, type Plan, type Relation } from '../sql/plans.ts';
import {
  checkLocation,
  type DataLocation,
  formatInterval,
  formatOptions,
  formatPath,
  type Interval,
  isConnector,
} from './options.ts';
import type { BatchProgress } from './progress.ts';

interface Destination extends DataLocation {
  path?: string | URL;
  /** Each combination of these columns' values gets its own directory. */
  partitionBy?: readonly string[];
}

export interface WriteOptions extends Destination {
  /** What to do if the destination exists. The default is `error`, or `append` for a tsudf sink. */
  mode?: 'error' | 'append' | 'overwrite' | 'ignore';
}

/** When micro-batches start. With `availableNow`, the query ends after the input that it finds. */
export type Trigger = 'availableNow' | { processingTime: Interval } | { realTime: Interval };

export interface WriteStreamOptions extends Destination {
  /** The directory from which the query resumes when it is started again. */
  checkpoint?: string | URL;
  /** By default, a micro-batch starts as soon as the previous one has ended. */
  trigger?: Trigger;
  /** The default is `append`. */
  outputMode?: 'append' | 'update' | 'complete';
  /** The query's name in Spark's UI, and the name of the `memory` format's view. */
  name?: string;
  /** Called once for each completed micro-batch, in order. If it throws, the query stops. */
  onProgress?: (progress: BatchProgress) => unknown;
}

const SAVE_MODES = new Map([
  ['error', SaveMode.ERROR_IF_EXISTS],
  ['append', SaveMode.APPEND],
  ['overwrite', SaveMode.OVERWRITE],
  ['ignore', SaveMode.IGNORE],
]);

export function createWritePlan(input: Relation, destination: WriteOptions): Plan {
  checkLocation(destination, 'write', ['partitionBy', 'mode']);
  const { format, path, table } = destination;
  // Spark refuses its default mode for a sink, since a sink cannot tell whether it exists.
  const modeName = destination.mode ?? (isConnector(destination) ? 'append' : 'error');
  const mode = SAVE_MODES.get(modeName);
  if (mode === undefined) {
    const names = [...SAVE_MODES.keys()].join(', ');
    throw new TypeError(`mode must be one of ${names}, not '${modeName}'.`);
  }
  const saveTable = { tableName: table, saveMethod: TableSaveMethod.SAVE_AS_TABLE };
  const value = {
    input,
    source: format,
    mode,
    partitioningColumns: getPartitionColumns(destination),
    options: formatOptions(destination.options),
    ...(path !== undefined && { saveType: { case: 'path', value: formatPath(path) } as const }),
    ...(table !== undefined && { saveType: { case: 'table', value: saveTable } as const }),
  };
  return createCommandPlan({ case: 'writeOperation', value });
}

export function createWriteStreamPlan(input: Relation, destination: WriteStreamOptions): Plan {
  const extraKeys = ['partitionBy', 'checkpoint', 'trigger', 'outputMode', 'name', 'onProgress'];
  checkLocation(destination, 'writeStream', extraKeys);
  const { format, path, table, checkpoint, trigger, outputMode, name } = destination;
  const options = formatOptions(destination.options);
  if (checkpoint !== undefined) options.checkpointLocation = formatPath(checkpoint, 'checkpoint');
  const value = {
    input,
    format,
    options,
    partitioningColumnNames: getPartitionColumns(destination),
    trigger: toTriggerField(trigger),
    outputMode,
    queryName: name,
    ...(path !== undefined && {
      sinkDestination: { case: 'path', value: formatPath(path) } as const,
    }),
    ...(table !== undefined && { sinkDestination: { case: 'tableName', value: table } as const }),
  };
  return createCommandPlan({ case: 'writeStreamOperationStart', value });
}

function getPartitionColumns(destination: Destination): string[] {
  const { partitionBy = [] } = destination;
  if (isConnector(destination) && partitionBy.length > 0) {
    throw new TypeError(
      'A tsudf sink has no partitionBy. To group its rows, end the query with DISTRIBUTE BY.',
    );
  }
  if (Array.isArray(partitionBy) && partitionBy.every((name) => typeof name === 'string')) {
    return partitionBy;
  }
  throw new TypeError("partitionBy must be an array of column names, such as ['day'].");
}

function toTriggerField(trigger: Trigger | undefined): WriteStreamOperationStart['trigger'] {
  if (trigger === undefined) return { case: undefined };
  if (trigger === 'availableNow') return { case: 'availableNow', value: true };
  const [[key, interval] = [], ...otherEntries] = Object.entries(trigger ?? {});
  if (otherEntries.length > 0 || (key !== 'processingTime' && key !== 'realTime')) {
    throw new TypeError(
      "trigger must be 'availableNow', { processingTime: interval } or { realTime: interval }.",
    );
  }
  const value = formatInterval(interval!, `trigger.${key}`);
  return { case: key === 'realTime' ? 'realTimeBatchDuration' : 'processingTimeInterval', value };
}
