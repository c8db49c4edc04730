// Whole queries on Spark, with each worker deployment.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { connect, type Session, type Settings } from '../../src/client/index.ts';
import { createCredentials } from '../../test/worker/credentials.ts';
import { findFreePort, startWorker } from '../../test/worker/worker.ts';
import { startSpark } from '../../test/support/servers.ts';
import { startLatencyProxy } from './latency-proxy.ts';

const ROW_COUNT = 4_000_000;
const ROUND_COUNT = 3;
const ROUND_TRIP_MS = 5;
const TEXT = `concat('the quick brown fox jumps over dog ', id + 10000000000)`;
const createSumQuery = (value: string) =>
  `SELECT sum(hash(${value})) AS sum FROM range(0, ${ROW_COUNT}, 1, 2)`;
const WORKLOADS = {
  'BIGINT + 1': [createSumQuery('plus_one(id)'), createSumQuery('id + 1')],
  'upper-case 46 bytes': [createSumQuery(`to_upper(${TEXT})`), createSumQuery(`ucase(${TEXT})`)],
};

/** Returns the throughput of each deployment, in millions of rows per second. */
export async function measureThroughput() {
  using credentials = createCredentials();
  const [socket, port] = [`unix:${credentials.file('socket')}`, await findFreePort()];
  const tcp = `127.0.0.1:${port}`;
  const remote = { 'spark.tsudf.worker.tokenFile': credentials.file('token') };
  const results: Record<string, object> = {};

  async function measureWithWorker(spark: Session, name: string, listen: string, args: string[]) {
    await using _worker = await startWorker([
      '--listen',
      listen,
      ...credentials.tokenArgs,
      ...args,
    ]);
    results[name] = await measureRates(spark);
  }
  async function measureOverTcp(spark: Session, name: string, args: string[]) {
    await measureWithWorker(spark, name, tcp, args);
    const workerPort = await findFreePort();
    using _delay = await startLatencyProxy(port, workerPort, ROUND_TRIP_MS);
    await measureWithWorker(
      spark,
      `${name}, ${ROUND_TRIP_MS} ms away`,
      `127.0.0.1:${workerPort}`,
      args,
    );
  }

  await withSpark({}, async (spark) => (results.launched = await measureRates(spark)));
  // Streams go to whichever of the two addresses has a worker.
  await withSpark(
    { ...remote, 'spark.tsudf.worker.address': `${socket},${tcp}` },
    async (spark) => {
      await measureWithWorker(spark, 'sidecar', socket, []);
      await measureOverTcp(spark, 'TCP', []);
    },
  );
  const tls = {
    'spark.tsudf.worker.address': tcp,
    'spark.tsudf.worker.tls.caFile': credentials.file('ca.pem'),
  };
  await withSpark({ ...remote, ...tls }, (spark) =>
    measureOverTcp(spark, 'TLS', credentials.tlsArgs),
  );
  return results;
}

async function withSpark(settings: Settings, work: (spark: Session) => Promise<unknown>) {
  // Removes the tests' JVM options, which trade peak speed for a fast start.
  const fullSpeed = { 'spark.driver.extraJavaOptions': '' };
  await using server = await startSpark({ settings: { ...fullSpeed, ...settings } });
  await using spark = await connect(server.url);
  await work(spark);
}

const expectedSums = new Map<string, unknown>();

async function measureRates(spark: Session) {
  await spark.register(join(import.meta.dirname, 'functions.ts'), { replace: true });
  const rates: Record<string, number> = {};
  for (const [name, [query, builtIn]] of Object.entries(WORKLOADS)) {
    if (!expectedSums.has(name)) expectedSums.set(name, await spark.query(builtIn!));
    const times: number[] = [];
    for (let round = 0; round <= ROUND_COUNT; round++) {
      const start = performance.now();
      assert.deepEqual(await spark.query(query!), expectedSums.get(name));
      if (round > 0) times.push(performance.now() - start);
    }
    const medianMs = times.sort((a, b) => a - b)[ROUND_COUNT >> 1]!;
    rates[name] = Number((ROW_COUNT / medianMs / 1000).toFixed(1));
  }
  return rates;
}
