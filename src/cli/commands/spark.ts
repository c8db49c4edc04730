import { once } from 'node:events';
import { registerRunningServer, findRunningServer } from '../../local-spark/index.ts';
import { catchInterrupts } from '../abort-signals.ts';
import { type SparkFlags, startSpark } from '../spark-connection.ts';

export async function runSpark(flags: SparkFlags): Promise<void> {
  const runningServer = findRunningServer();
  if (runningServer)
    throw new Error(
      `Spark is already running for this directory, as process ${runningServer.pid}.`,
    );
  using interrupts = catchInterrupts();
  const interrupted = once(interrupts.signal, 'abort');
  await using server = await startSpark(flags.spark, flags.conf, interrupts.signal);
  using _registration = registerRunningServer(server);
  // The server's process is unreferenced, so a timer keeps the event loop alive.
  using _keepAliveTimer = setInterval(() => {}, 2 ** 30);
  console.error(
    `Spark ${server.version} is ready, and 'tsudf sql' and connect() in this directory now use it. Ctrl-C stops it.\n` +
      `Its log is ${server.logPath}\nFor other clients:`,
  );
  console.log(`SPARK_REMOTE='${server.url}'`);
  await Promise.race([interrupted, server.exited]);
  if (!interrupts.signal.aborted) throw new Error(`Spark has exited. Its log is ${server.logPath}`);
}
