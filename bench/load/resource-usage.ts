// The total memory, threads and file descriptors of a worker's processes, from Linux's /proc.
import { readdirSync } from 'node:fs';
import { listChildPids, getProcessTreeBytes } from '../memory.ts';

export function readResourceUsage(supervisorPid: number) {
  const pids = [supervisorPid, ...listChildPids(supervisorPid)];
  const countEntries = (directory: string) =>
    pids.reduce((sum, pid) => sum + readdirSync(`/proc/${pid}/${directory}`).length, 0);
  const MiB = Math.round(getProcessTreeBytes(supervisorPid) / 2 ** 20);
  return { MiB, threads: countEntries('task'), descriptors: countEntries('fd') };
}
