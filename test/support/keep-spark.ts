// Keeps the tests' Spark running until Ctrl-C, so that a run of one file need not wait for its start.
import { startSpark } from './servers.ts';

const server = await startSpark();
console.error(`Spark is process ${server.pid}, and its log is ${server.logPath}`);
console.log(`export TSUDF_TEST_SPARK='${server.url}'`);
using _keepAliveTimer = setInterval(() => {}, 2 ** 30);
await server.exited;
