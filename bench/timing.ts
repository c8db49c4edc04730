// The timing method: cases run interleaved, the first round is a warm-up, and the result is the
// median.
import type { PySpark } from './spark.ts';
import type { Workload } from './workloads/workload.ts';

/** Runs the work once, and returns the elapsed seconds. */
export type TimedRun = () => Promise<number>;
export type SecondsById<Id extends string> = Partial<Record<Id, number>>;

export type SamplesById<Id extends string> = Partial<Record<Id, number[]>>;

const MAX_ALTERNATIVE_RATIO = 1.4;
/** A case that takes longer has one timed round. */
const MAX_REPEATED_SECONDS = 10;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function createTimedRun(work: () => PromiseLike<unknown>): TimedRun {
  return async () => {
    const started = performance.now();
    await work();
    return (performance.now() - started) / 1000;
  };
}

export interface BenchmarkCase<Id extends string> {
  id: Id;
  run: TimedRun;
  /** Replaces `run` in the warm-up round. */
  warmUp?: TimedRun;
  /** Only the fastest of the alternatives matters, so a much slower one has one timed round. */
  isAlternative?: boolean;
}

async function sampleInterleaved<Id extends string>(
  cases: BenchmarkCase<Id>[],
  roundCount: number,
): Promise<SamplesById<Id>> {
  for (const { run, warmUp = run } of cases) await warmUp();
  const samples = new Map(cases.map(({ id }) => [id, [] as number[]]));
  for (let round = 0; round < roundCount; round++) {
    for (const { id, run } of cases) samples.get(id)!.push(await run());
    const getFastest = ({ id }: BenchmarkCase<Id>) => Math.min(...samples.get(id)!);
    const bestSeconds = Math.min(
      ...cases.filter(({ isAlternative }) => isAlternative).map(getFastest),
    );
    cases = cases.filter(
      (item) =>
        getFastest(item) < MAX_REPEATED_SECONDS &&
        (!item.isAlternative || getFastest(item) < MAX_ALTERNATIVE_RATIO * bestSeconds),
    );
  }
  return Object.fromEntries(samples) as SamplesById<Id>;
}

export function getMedians<Id extends string>(samples: SamplesById<Id>): SecondsById<Id> {
  const entries = Object.entries(samples) as [Id, number[]][];
  return Object.fromEntries(
    entries.map(([id, seconds]) => [id, median(seconds)]),
  ) as SecondsById<Id>;
}

export async function runInterleaved<Id extends string>(
  cases: BenchmarkCase<Id>[],
  roundCount: number,
): Promise<SecondsById<Id>> {
  return getMedians(await sampleInterleaved(cases, roundCount));
}

export interface Query<Id extends string> {
  id: Id;
  spark: PySpark;
  sql: string;
  isAlternative?: boolean;
  /** Runs with PySpark's pipelining and larger batches. */
  isTuned?: boolean;
}

/** The warm-up round checks that all `queries` except the baseline return the same rows. */
export async function runQueriesInterleaved<Id extends string>(
  workload: Workload,
  queries: Query<Id>[],
  roundCount: number,
): Promise<SamplesById<Id>> {
  const digests: Record<string, string> = {};
  const cases = queries.map(({ id, spark, sql, isAlternative, isTuned }) => {
    const withSettings = (run: TimedRun) => async () => {
      if (isTuned) await spark.time('python', 'best_forms.set_tuned', true);
      const seconds = await run();
      if (isTuned) await spark.time('python', 'best_forms.set_tuned', false);
      return seconds;
    };
    const run = () => spark.time('drain', sql);
    const check = createTimedRun(
      async () => (digests[id] = await computeDigest(spark, sql, workload)),
    );
    return {
      id,
      isAlternative,
      run: withSettings(run),
      warmUp: withSettings(id === 'baseline' ? run : check),
    };
  });
  const samples = await sampleInterleaved(cases, roundCount);
  if (new Set(Object.values(digests)).size === 1) return samples;
  throw new Error(`The results of ${workload.name} differ: ${JSON.stringify(digests, null, 2)}`);
}

/** Returns a checksum of the rows of `sql` that does not depend on their order. */
async function computeDigest(
  spark: PySpark,
  sql: string,
  { comparedColumns }: Workload,
): Promise<string> {
  const hash = `xxhash64(${comparedColumns ?? '*'})`;
  const [{ digest }] = await spark.queryRows<{ digest: string }>(
    `SELECT concat(count(*), ' rows, ', sum(shiftright(${hash}, 28))) AS digest
     FROM (${sql}) AS result${comparedColumns ? '(c0)' : ''}`,
  );
  return digest;
}
