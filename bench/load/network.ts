// A worker in another network namespace, whose link fails during a query. It needs root and `ip`.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../src/client/index.ts';
import { createCredentials } from '../../test/worker/credentials.ts';
import { startWorker, WORKER_MAIN } from '../../test/worker/worker.ts';
import { startSpark } from '../../test/support/servers.ts';

const NAMESPACE = `tsudf${process.pid}`;
// This address range is reserved for benchmarks (RFC 2544).
const [HOST_IP, WORKER_IP] = ['198.18.77.1', '198.18.77.2'];
const ADDRESS = `${WORKER_IP}:7070`;
const FAULT_DELAY_MS = 3000;
const BRIEF_FAULT_MS = 5000;

const runIp = (command: string) => execFileSync('ip', command.split(' '));
const runIpInNamespace = (command: string) => runIp(`-n ${NAMESPACE} ${command}`);

const FAULTS = {
  linkDown: ['link set far down', 'link set far up'],
  blackhole: [`route add blackhole ${HOST_IP}`, `route del blackhole ${HOST_IP}`],
} as const;

export async function runNetworkScenario() {
  using _namespace = createNamespace();
  using credentials = createCredentials(WORKER_IP);
  await using _worker = await startWorker(
    ['--listen', ADDRESS, ...credentials.tokenArgs, ...credentials.tlsArgs],
    { command: ['ip', 'netns', 'exec', NAMESPACE, process.execPath, WORKER_MAIN] },
  );
  await using server = await startSpark({
    settings: {
      'spark.tsudf.worker.address': ADDRESS,
      'spark.tsudf.worker.tokenFile': credentials.file('token'),
      'spark.tsudf.worker.tls.caFile': credentials.file('ca.pem'),
    },
  });
  await using spark = await connect(server.url);
  await spark.register(join(import.meta.dirname, 'functions.ts'));
  const computeChecksum = async (name: string) =>
    await spark.query(`SELECT bit_xor(xxhash64(id, ${name}(concat('row ', id)))) AS hash
      FROM range(0, 400000, 1, 2)`);
  const expected = await computeChecksum('upper');

  const results: Record<string, object> = {};
  for (const [fault, [injectCommand, repairCommand]] of Object.entries(FAULTS)) {
    const surviving = computeChecksum('to_upper_slowly');
    await sleep(FAULT_DELAY_MS);
    runIpInNamespace(injectCommand);
    await sleep(BRIEF_FAULT_MS);
    runIpInNamespace(repairCommand);
    assert.deepEqual(await surviving, expected);

    const failing = computeChecksum('to_upper_slowly').catch((error: Error) => error);
    await sleep(FAULT_DELAY_MS);
    runIpInNamespace(injectCommand);
    const start = performance.now();
    assert.match(`${await failing}`, /connection to the tsudf worker failed .*to_upper_slowly/);
    results[fault] = { secondsToFail: Math.round((performance.now() - start) / 1000) };
    runIpInNamespace(repairCommand);
    assert.deepEqual(await computeChecksum('to_upper_slowly'), expected);
  }
  return results;
}

function createNamespace(): Disposable {
  using cleanup = new DisposableStack();
  runIp(`netns add ${NAMESPACE}`);
  cleanup.defer(() => runIp(`netns delete ${NAMESPACE}`));
  runIp(`link add ${NAMESPACE} type veth peer name far netns ${NAMESPACE}`);
  runIp(`address add ${HOST_IP}/30 dev ${NAMESPACE}`);
  runIp(`link set ${NAMESPACE} up`);
  runIpInNamespace(`address add ${WORKER_IP}/30 dev far`);
  runIpInNamespace('link set far up');
  return cleanup.move();
}
