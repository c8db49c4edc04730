// A thread's entry point. The server process calls these exports through piscina.
import { flushCompileCache } from 'node:module';
import { tmpdir } from 'node:os';
import { ignore, TsudfError } from '../../common/index.ts';
import {
  disposeAllSetups,
  disposeModuleSetups,
  restoreLoadedBundles,
  restorePrivateDirectory,
  restoreUnpackedFiles,
} from '../../modules/index.ts';
import { observeStream, type StreamObserver } from '../../telemetry/index.ts';
import type { StartStreamMessage } from '../ipc/thread-messages.ts';
import { ProcessConnection } from './process-connection.ts';
import { retainBlobs, runRequest, type TaskRunner } from './run-request.ts';
import { formatUncaughtError, runWithErrorContext } from './uncaught-errors.ts';

const MAX_RETAINED_SECRETS = 256;
const RESTORE_INTERVAL_MS = 1000;
/** The supervisor's temporary directory. It is read now, because a function could change TMPDIR. */
const TEMP_DIRECTORY = tmpdir();

/** Oldest first. A timer or a `defer` callback may still log a secret that has since changed. */
let retainedSecrets: string[] = [];

export async function runStream({ request, port, state }: StartStreamMessage): Promise<void> {
  retainBlobs(request.blobs);
  const connection = new ProcessConnection(port);
  let observer: StreamObserver | undefined;
  const endStream = (error: TsudfError | undefined, isReusable: boolean): void => {
    observer?.end();
    connection.close(error, isReusable);
  };
  const runTask: TaskRunner = async (action) => {
    observer = await observeStream({
      post: (report) => connection.port.post({ type: 'report', report }),
      onTraffic: (traffic) => connection.port.post({ type: 'traffic', traffic }),
      profile: request.profile,
      ownsThread: true,
      secrets: retainSecrets(Object.values(request.secrets)),
    });
    const host = { signal: connection.signal, state, observer };
    // The array's identity tells this task's errors from those of an earlier task's timer.
    const sqlNames = [...request.sqlNames];
    await runWithErrorContext(
      {
        sqlNames,
        methodName: request.methodName,
        host,
        failStream: (error) => endStream(error, false),
      },
      () => action(host),
    );
    observer.end();
  };
  // If this fails during the stream, the function's own read reports the missing file.
  using _restoreTimer = setInterval(
    () => Promise.try(restoreFiles).catch(ignore),
    RESTORE_INTERVAL_MS,
  );
  try {
    restoreFiles();
    await runRequest(request, connection, runTask);
    endStream(undefined, true);
    // Node would write the cache only when the thread exits, and a thread is terminated instead.
    flushCompileCache();
  } catch (thrown) {
    endStream(TsudfError.from(thrown), true);
  }
}

/**
 * Disposes of the setups of the modules in `moduleHashes`, or of all modules if it is `undefined`.
 * Returns the messages of the `defer` callbacks that threw, since no stream is left to log them.
 */
export async function disposeSetups(moduleHashes: string[] | undefined): Promise<string[]> {
  const messages: string[] = [];
  const onError = (thrown: unknown): void =>
    void messages.push(formatUncaughtError(thrown, 'A clean-up from setup'));
  await (moduleHashes ? disposeModuleSetups(moduleHashes, [], onError) : disposeAllSetups(onError));
  return messages;
}

/** Recreates the files that a cleaner such as systemd-tmpfiles has removed. */
function restoreFiles(): void {
  restorePrivateDirectory(TEMP_DIRECTORY);
  restoreUnpackedFiles();
  restoreLoadedBundles();
}

/** Returns `currentSecrets` together with those of this thread's earlier streams. */
function retainSecrets(currentSecrets: string[]): string[] {
  const earlierSecrets = retainedSecrets.filter((secret) => !currentSecrets.includes(secret));
  return (retainedSecrets = [...earlierSecrets.slice(-MAX_RETAINED_SECRETS), ...currentSecrets]);
}
