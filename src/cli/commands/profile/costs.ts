// The rows that `tsudf profile` reads from Spark.
import type { Session } from '../../../client/index.ts';

export interface ProfileFrame {
  /** Null for V8's built-ins and for the worker's own code. */
  file: string | null;
  line: number | null;
  symbol: string;
}

export interface Cost {
  cpuMs: number;
  bytes: number;
}

/** `cpuMs` and `bytes` exclude the functions that the line calls, and the totals include them. */
export interface LineCost extends ProfileFrame, Cost {
  source: string | null;
  totalCpuMs: number;
  totalBytes: number;
}

export interface StackCost extends Cost {
  udf: string;
  /** Outermost first. */
  stack: ProfileFrame[];
}

export interface FunctionCost {
  udf: string;
  rowsIn: bigint;
  userMs: number;
  convertMs: number;
  peakBytes: bigint;
  cacheHits: bigint;
  repeatedRows: bigint;
}

export interface Costs {
  lines: LineCost[];
  stacks: StackCost[];
  functions: FunctionCost[];
}

const COST_COLUMNS = `coalesce(sum(cpu_ms), 0) AS cpuMs, coalesce(double(sum(allocated_bytes)), 0) AS bytes`;
const TOTAL_COLUMNS = `coalesce(sum(total_cpu_ms), 0) AS totalCpuMs,
  coalesce(double(sum(total_allocated_bytes)), 0) AS totalBytes`;

/** Returns the id of the latest query that called a function, or -1. */
export async function readLastQueryId(session: Session): Promise<bigint> {
  const [row] = await session.sql<{
    id: bigint | null;
  }>`SELECT max(query_id) id FROM tsudf_stats()`;
  return row!.id ?? -1n;
}

/**
 * Reads the profiles of the queries after `afterQueryId`. Statistics are read only up to
 * `firstRunQueryId`, so that a second run does not double them.
 */
export async function readCosts(
  session: Session,
  afterQueryId: bigint,
  firstRunQueryId: bigint,
): Promise<Costs> {
  const readTable = <R>(columns: string, table: string, where = ''): Promise<R[]> =>
    session.query<R>(
      `SELECT ${columns} FROM ${table}() WHERE query_id > ${afterQueryId} ${where} GROUP BY ALL`,
    );
  const [lines, stacks, functions] = await Promise.all([
    readTable<LineCost>(
      `file, line, symbol, source, ${COST_COLUMNS}, ${TOTAL_COLUMNS}`,
      'tsudf_profile',
    ),
    readTable<StackCost>(`udf, stack, ${COST_COLUMNS}`, 'tsudf_profile_stacks'),
    readTable<FunctionCost>(
      `udf, sum(rows_in) AS rowsIn, sum(user_ms) AS userMs, sum(convert_ms) AS convertMs,
      max(peak_memory_bytes) AS peakBytes, sum(cache_hits) AS cacheHits,
      sum(repeated_rows) AS repeatedRows`,
      'tsudf_stats',
      `AND query_id <= ${firstRunQueryId}`,
    ),
  ]);
  return { lines, stacks, functions };
}

export function sumCosts(costs: readonly Cost[]): Cost {
  return {
    cpuMs: sum(costs.map(({ cpuMs }) => cpuMs)),
    bytes: sum(costs.map(({ bytes }) => bytes)),
  };
}

/**
 * Returns the cost of one source line, including its calls. It has one of `costs` for each function
 * on it, and one of those may call another, so their totals cannot be added.
 */
export function getInclusiveCost(costs: readonly LineCost[]): Cost {
  const selfCost = sumCosts(costs);
  return {
    cpuMs: Math.max(selfCost.cpuMs, ...costs.map(({ totalCpuMs }) => totalCpuMs)),
    bytes: Math.max(selfCost.bytes, ...costs.map(({ totalBytes }) => totalBytes)),
  };
}

/** Returns `stack` with a root frame that has the function's SQL name. */
export function getFrames({ udf, stack }: StackCost): ProfileFrame[] {
  return [{ symbol: `${udf}()`, file: null, line: null }, ...stack];
}

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
