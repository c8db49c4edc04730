// Runs a module's top-level code in a worker thread, so that its output, timers and sockets do not
// affect the program that builds it. This file is also that thread's entry point.
import { parentPort, Worker, workerData } from 'node:worker_threads';
import { createUserError, type ErrorData, TsudfError } from '../common/index.ts';
import type { ModuleDescription } from '../generated/tsudf/module_pb.ts';
import { removeUnpackedFiles } from '../modules/index.ts';
import { describeBundle } from './describe.ts';

type DescribeResult = { description: ModuleDescription } | { error: ErrorData };

export function describeInWorkerThread(
  bundle: Uint8Array,
  sourceName: string,
): Promise<ModuleDescription> {
  const options = { workerData: { bundleToDescribe: bundle }, execArgv: [], stdout: true };
  const thread = new Worker(new URL(import.meta.url), options);
  // The program's stdout may be carrying a bundle or a query's rows.
  thread.stdout.on('data', (text) => process.stderr.write(text));
  return new Promise((resolve, reject) => {
    const fail = (reason: string): void =>
      reject(createUserError(`Loading ${sourceName} ${reason}`));
    thread.on('message', (result: DescribeResult) => {
      if ('description' in result) resolve(result.description);
      else reject(TsudfError.fromData(result.error));
    });
    thread.on('error', (error) => fail(`failed: ${String(error)}`));
    thread.on('exit', () =>
      fail(
        'did not complete: its top-level code called process.exit() or awaited a promise that never settles.',
      ),
    );
  });
}

async function runThread(bundle: Uint8Array): Promise<void> {
  const result = await describeBundle(bundle).then(
    (description): DescribeResult => ({ description }),
    (thrown: unknown) => ({ error: TsudfError.from(thrown).toData() }),
  );
  removeUnpackedFiles();
  parentPort!.postMessage(result);
  process.exit();
}

if (workerData?.bundleToDescribe) void runThread(workerData.bundleToDescribe);
