// Queries on real Spark while the worker's processes are killed.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { connect } from '../../src/client/index.ts';
import { startSpark } from '../../test/support/servers.ts';
import { listChildPids } from '../memory.ts';

const KILL_INTERVAL_MS = 3000;
/** The fraction of kills that target the supervisor instead of a server process. */
const SUPERVISOR_KILL_RATIO = 1 / 10;
const ROW_COUNT = 200_000;

export async function runKillScenario(minutes = 10) {
  await using server = await startSpark({ settings: { 'spark.master': 'local[2,20]' } });
  await using spark = await connect(server.url);
  await spark.register(join(import.meta.dirname, 'functions.ts'));
  const computeChecksum = (name: string, firstId: number) =>
    spark.query(`SELECT count(*), bit_xor(xxhash64(id, ${name}(concat('row ', id)))) AS hash
      FROM range(${firstId}, ${firstId + ROW_COUNT}, 1, 20)`);

  const results = { minutes, queries: 0, rows: 0, kills: 0, supervisorKills: 0, mismatches: 0 };
  using _killer = setInterval(() => {
    // The JVM's other child is the shell that watches stdin, which has no children.
    const supervisor = listChildPids(server.pid).find((pid) => listChildPids(pid).length > 0);
    const [serverProcess] = supervisor ? listChildPids(supervisor) : [];
    if (!serverProcess) return;
    const killsSupervisor = ++results.kills % (1 / SUPERVISOR_KILL_RATIO) === 0;
    if (killsSupervisor) results.supervisorKills++;
    process.kill(killsSupervisor ? supervisor! : serverProcess, 'SIGKILL');
  }, KILL_INTERVAL_MS);
  for (const end = Date.now() + minutes * 60_000; Date.now() < end; results.queries++) {
    const [actual] = await computeChecksum('to_upper_slowly', results.rows);
    const [expected] = await computeChecksum('upper', results.rows);
    if (Object.values(actual!).join() !== Object.values(expected!).join()) results.mismatches++;
    results.rows += ROW_COUNT;
  }
  assert.ok(results.kills > 0, 'No process was killed.');
  assert.equal(results.mismatches, 0, JSON.stringify(results));
  return { 'checksums against upper()': results };
}
