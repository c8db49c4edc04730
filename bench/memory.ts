// The proportional set size of Spark's workers, from Linux's /proc.
import { globSync, readFileSync } from 'node:fs';
import type { PySpark } from './spark.ts';

const SAMPLE_INTERVAL_MS = 100;

/**
 * Runs `sql`, and returns its duration and the peak total memory of the JVM's descendant processes.
 */
export async function measurePeakWorkerMemory(spark: PySpark, sql: string) {
  const sampleBytes = () => getWorkerBytes(spark);
  let bytes = 0;
  using _sampler = setInterval(() => (bytes = Math.max(bytes, sampleBytes())), SAMPLE_INTERVAL_MS);
  const seconds = await spark.time('drain', sql);
  return { seconds, bytes: Math.max(bytes, sampleBytes()) };
}

export function getWorkerBytes(spark: PySpark): number {
  const workerPids = listChildPids(spark.pid).flatMap(listChildPids);
  return workerPids.reduce((sum, pid) => sum + getProcessTreeBytes(pid), 0);
}

export function getProcessTreeBytes(rootPid: number): number {
  return listProcessTree(rootPid).reduce((sum, pid) => {
    const kibibytes = /^Pss: +(\d+)/m.exec(readIfAlive(`/proc/${pid}/smaps_rollup`))?.[1] ?? 0;
    return sum + 1024 * Number(kibibytes);
  }, 0);
}

/** Returns `pid` and the IDs of all of its descendants. */
export function listProcessTree(pid: number): number[] {
  return [pid, ...listChildPids(pid).flatMap(listProcessTree)];
}

export function listChildPids(pid: number): number[] {
  const lists = globSync(`/proc/${pid}/task/*/children`).map(readIfAlive);
  return lists.join(' ').match(/\d+/g)?.map(Number) ?? [];
}

export function readIfAlive(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
