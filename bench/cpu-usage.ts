// Divides the CPU time of one tsudf query among its parts, from Linux's /proc and tsudf_stats().
import { globSync } from 'node:fs';
import { listChildPids, listProcessTree, readIfAlive } from './memory.ts';
import type { PySpark } from './spark.ts';

/** In seconds. */
export interface CpuUsage {
  /** The scan, the sink, and the plugin's copies. */
  taskThreads: number;
  /** Planning, the JIT compiler and the garbage collector. */
  otherJvmThreads: number;
  userCode: number;
  conversion: number;
  /** gRPC on both sides, and V8's background threads. */
  transport: number;
}

type ThreadKind = 'taskThreads' | 'otherJvmThreads' | 'grpc' | 'worker';

export async function measureCpuUsage(spark: PySpark, sql: string): Promise<CpuUsage> {
  const before = readThreadSeconds(spark);
  await spark.time('drain', sql);
  const seconds = { taskThreads: 0, otherJvmThreads: 0, grpc: 0, worker: 0 };
  for (const [path, thread] of readThreadSeconds(spark))
    seconds[thread.kind] += thread.seconds - (before.get(path)?.seconds ?? 0);
  const [{ threadSeconds, userShare }] = await spark.queryRows<Record<string, number>>(`
    SELECT sum(cpu_ms) / 1000 AS threadSeconds, sum(user_ms) / sum(user_ms + convert_ms) AS userShare
    FROM tsudf_stats() GROUP BY query_id ORDER BY query_id DESC LIMIT 1`);
  return {
    taskThreads: seconds.taskThreads,
    otherJvmThreads: seconds.otherJvmThreads,
    userCode: threadSeconds * userShare,
    conversion: threadSeconds * (1 - userShare),
    transport: seconds.grpc + seconds.worker - threadSeconds,
  };
}

/** Returns the CPU time so far of each thread of the JVM and of its descendants. */
function readThreadSeconds(spark: PySpark): Map<string, { kind: ThreadKind; seconds: number }> {
  const [jvmPid] = listChildPids(spark.pid);
  const entries = listProcessTree(jvmPid).flatMap((pid) =>
    globSync(`/proc/${pid}/task/*`).map((path) => {
      const kind = pid === jvmPid ? getJvmThreadKind(readIfAlive(`${path}/comm`)) : 'worker';
      const seconds = Number(readIfAlive(`${path}/schedstat`).split(' ')[0]) / 1e9;
      return [path, { kind, seconds }] as const;
    }),
  );
  // A thread that has just exited has no time.
  return new Map(entries.filter(([, { seconds }]) => seconds > 0));
}

function getJvmThreadKind(name: string): ThreadKind {
  if (name.startsWith('Executor task')) return 'taskThreads';
  return name.startsWith('tsudf-grpc') ? 'grpc' : 'otherJvmThreads';
}
