// Measures the worker without Spark, by sending pre-encoded batches to `tsudf serve` over gRPC.
import { create, toBinary } from '@bufbuild/protobuf';
import { Bench } from 'tinybench';
import { buildBundle } from '../../src/bundler/index.ts';
import { createWriter } from '../../src/converters/index.ts';
import { encodeBatch, encodeSchema, readRowCount } from '../../src/arrow/index.ts';
import { UdfRequestSchema } from '../../src/generated/spark/udf_worker_pb.ts';
import { createDataRequest, WorkerClient, FINISH, createInit } from '../../test/worker/client.ts';
import { startWorker } from '../../test/worker/worker.ts';
import * as functions from '../contenders/functions.ts';
import { formatCount, formatTable } from '../report/markdown.ts';
import { FUNCTIONS_PATH } from '../spark.ts';
import { type Options, scaleRowCount, type Sections } from './suite.ts';

const BATCH_ROW_COUNT = 8192;
const definitions = { ...functions };

const createText = (i: number) => `order ${`${i}`.padStart(9, '0')} for 0123456789abcd@example.com`;
const createEvent = (i: number) => ({
  id: i,
  user: { name: `n${i}`, country: 'DE' },
  tags: ['web'],
});

const cases = [
  ['BIGINT + 1', 'plus_one', BigInt],
  ['upper-case 46 bytes', 'upper', createText],
  ['upper-case non-ASCII', 'upper', (i) => `заказ 東京 crème 🎉 ${i}`],
  ['DECIMAL(18,2) times a rate', 'with_tax', (i) => (i * 37) / 100],
  ['TIMESTAMP plus 90 minutes', 'later', (i) => new Date(1.7e12 + i)],
  ['STRUCT to STRUCT', 'area', (i) => ({ label: `${i}`, width: i / 4, height: 2.5 })],
  ['the norm of 64 floats', 'norm', (i) => new Float32Array(64).fill(i)],
  ['filter a MAP of 4 entries', 'positive', (i) => ({ views: i, clicks: 0, carts: -1, orders: 2 })],
  ['a field of a VARIANT', 'variant_country', createEvent],
] satisfies [string, keyof typeof functions, (row: number) => unknown][];

export async function runWorkerSuite(options: Options): Promise<Sections> {
  await using server = await startWorker();
  using client = new WorkerClient(server.address);
  const payload = await buildBundle(FUNCTIONS_PATH);
  const batchCount = Math.ceil(scaleRowCount(250_000, options) / BATCH_ROW_COUNT);
  const rowCount = batchCount * BATCH_ROW_COUNT;
  const bench = new Bench({
    time: 0,
    iterations: options.rounds,
    warmupTime: 0,
    warmupIterations: 2,
    throws: true,
  });
  for (const [title, name, createValue] of cases) {
    const { args, returns } = definitions[name];
    const writer = createWriter(args[0].type);
    for (let row = 0; row < BATCH_ROW_COUNT; row++) writer.write(createValue(row));
    const batch = createDataRequest(
      encodeBatch({ length: BATCH_ROW_COUNT, columns: [writer.finish()] }),
    );
    const message = Buffer.from(toBinary(UdfRequestSchema, create(UdfRequestSchema, batch)));
    const initRequest = createInit({
      udf: { format: 'tsudf', payload, name },
      inputSchema: encodeSchema(args),
      outputSchema: encodeSchema([{ name: '_0', type: { ...returns, nullable: true } }]),
    });
    bench.add(title, async () => {
      const stream = client.openStream(initRequest);
      await stream.next();
      const responses = await stream.send(...Array(batchCount).fill(message), FINISH).readToEnd();
      const lengths = responses.map(({ kind, data }) =>
        kind === 'data' ? readRowCount(data!) : 0,
      );
      if (lengths.reduce((a, b) => a + b) !== rowCount) throw new Error(`${name} lost rows.`);
    });
  }
  const tasks = await bench.run();
  const getNanosPerRow = ({ result }: (typeof tasks)[0]) =>
    result.state === 'completed' ? (result.latency.p50 * 1e6) / rowCount : NaN;
  return {
    worker: formatTable(tasks, {
      Work: ({ name }) => name,
      'Nanoseconds a row': (task) => formatCount(getNanosPerRow(task)),
      'Million rows a second': (task) => (1000 / getNanosPerRow(task)).toFixed(1),
    }),
  };
}
