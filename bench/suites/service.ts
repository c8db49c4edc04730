// An async function that waits for a slow HTTP service.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { fetch_text } from '../contenders/functions.ts';
import { runInterleaved, createTimedRun } from '../timing.ts';
import { formatCount, formatRatio, formatSeconds, formatTable } from '../report/markdown.ts';
import { FUNCTIONS_PATH, PySpark } from '../spark.ts';
import { type Options, scaleRowCount, type Sections } from './suite.ts';

const DELAY_MS = 50;
const MAX_ROUNDS = 3;

export async function runServiceSuite(options: Options): Promise<Sections> {
  await using server = createServer(({ url }, response) =>
    setTimeout(() => response.end(url), DELAY_MS),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  await using spark = await PySpark.local();
  await spark.registerModule(FUNCTIONS_PATH);

  const callCount = scaleRowCount(10_000, options);
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const run = createTimedRun(async () => {
    const [{ correctCount }] = await spark.queryRows<{ correctCount: number }>(`
      SELECT count_if(ts_fetch_text('${url}', id) = concat('/', id)) AS correctCount FROM range(0, ${callCount}, 1, 1)`);
    if (correctCount !== callCount)
      throw new Error(`Only ${correctCount} of ${callCount} responses are correct.`);
  });
  const { ts } = await runInterleaved([{ id: 'ts', run }], Math.min(options.rounds, MAX_ROUNDS));
  const idealSeconds = (Math.ceil(callCount / fetch_text.concurrency) * DELAY_MS) / 1000;
  return {
    service: formatTable([ts!], {
      Work: () =>
        `${formatCount(callCount)} calls of ${DELAY_MS} ms, ${fetch_text.concurrency} at a time`,
      Ideal: () => formatSeconds(idealSeconds),
      tsudf: formatSeconds,
      'Time over ideal': (time) => formatRatio(time / idealSeconds),
    }),
  };
}
