// The thread that makes the calls which heartbeat.ts schedules.
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { parentPort } from 'node:worker_threads';
import type { HeartbeatMessage, HeartbeatTask } from './heartbeat.ts';

const CALL_TIMEOUT_MS = 10_000;
/**
 * gRPC is preloaded only for intervals below this. Most programs exit before the first heartbeat of
 * a longer interval, and so never load gRPC in this thread.
 */
const PRELOAD_BELOW_MS = 10_000;
const tasks = new Map<string, AbortController>();

parentPort!.on('message', ({ taskId, task }: HeartbeatMessage) => {
  tasks.get(taskId)?.abort();
  tasks.delete(taskId);
  if (!task) return;
  const controller = new AbortController();
  tasks.set(taskId, controller);
  void repeatTask(task, controller.signal);
});

async function repeatTask(task: HeartbeatTask, signal: AbortSignal): Promise<void> {
  if (task.intervalMs < PRELOAD_BELOW_MS) void import('./transport.ts');
  let delayMs = task.intervalMs;
  while (await setTimeout(delayMs, true, { signal }).catch(() => false)) {
    // After a connection loss, waiting a full interval could exceed the server's timeout.
    delayMs = (await sendHeartbeat(task, signal)) ? task.intervalMs : task.intervalMs / 5;
  }
}

/** Returns false if the connection failed. The program's next call reports any other error. */
async function sendHeartbeat(task: HeartbeatTask, signal: AbortSignal): Promise<boolean> {
  const { target, operationId, intervalMs } = task;
  const { methods, Transport } = await import('./transport.ts');
  const { isConnectionLoss } = await import('./errors.ts');
  if (signal.aborted) return true;
  const transport = new Transport(target.address, target.tls);
  Object.assign(transport.identity, target.identity);
  try {
    if (operationId === undefined) {
      const operation = { opType: { case: 'getOption', value: { keys: [] as string[] } } } as const;
      await transport.call(methods.config, { operation }, CALL_TIMEOUT_MS);
    } else {
      // Attaching resets the operation's timeout. Spark resends the first response or reports that
      // it has discarded it; neither changes the reader's position.
      const call = transport.stream(methods.reattachExecute, { operationId });
      const timeout = AbortSignal.timeout(Math.ceil(Math.min(intervalMs, CALL_TIMEOUT_MS)));
      await once(call, 'readable', { signal: timeout }).finally(() => call.cancel());
    }
    return true;
  } catch (error) {
    return !isConnectionLoss(error);
  } finally {
    transport.close();
  }
}
