// Implements the SDK's `task()`.
import { AsyncLocalStorage } from 'node:async_hooks';
import { addAbortListener } from 'node:events';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Task, TASK_KEY, type TaskGlobal } from '../../sdk/functions/index.ts';
import { RETRY_HOST_KEY, type RetryHost, type RetryHostGlobal } from '../../sdk/retry/index.ts';
import type { ExecutionRequest } from '../contract.ts';
import { toTemporalZone } from './time-zone.ts';

/** What the SDK reads of the code that is running. */
interface TaskScope {
  readonly task: Task;
  /** `task` with the signal of the current attempt, if that has a signal of its own. */
  readonly attemptTask?: Task;
  readonly retryHost?: RetryHost | undefined;
}

const storage = new AsyncLocalStorage<TaskScope>();
const runningTasks: Task[] = [];
const endedTasks = new WeakSet<Task>();

/**
 * A callback that `setup` registered outlives its task, and must then see the latest running one.
 */
function getCurrentScope(): TaskScope | undefined {
  const scope = storage.getStore();
  const latestTask = runningTasks.at(-1);
  // An attempt that outlives its task must still see its own signal, which has aborted.
  const isStale = scope && !scope.attemptTask && endedTasks.has(scope.task);
  return isStale && latestTask ? { task: latestTask } : scope;
}

function getCurrentTask(): Task | undefined {
  const scope = getCurrentScope();
  return scope?.attemptTask ?? scope?.task;
}

/** The task runs until `signal` aborts. */
export function createTask(
  request: Pick<ExecutionRequest, 'taskContext' | 'timeZone' | 'secrets'>,
  signal: AbortSignal,
): Task {
  const { taskContext = {}, timeZone = 'UTC' } = request;
  const secrets = new Map(Object.entries(request.secrets ?? {}));
  let temporalZone: string | undefined;
  const task: Task = {
    stage: Number(taskContext.stageId ?? 0),
    partition: Number(taskContext.partitionId ?? 0),
    attempt: Number(taskContext.attemptNumber ?? 0),
    cpus: Number(taskContext.cpus ?? 1),
    resources: JSON.parse(taskContext.tsudfResources ?? '{}'),
    get timeZone() {
      return (temporalZone ??= toTemporalZone(timeZone));
    },
    signal,
    secret(name) {
      const value = secrets.get(name);
      if (value !== undefined) return value;
      throw new Error(`The secret "${name}" is not set. Set spark.tsudf.secret.${name}.`);
    },
    getFilePath(name) {
      const directories: string[] = JSON.parse(taskContext.tsudfFileDirectories ?? '[]');
      const path = directories.map((directory) => resolve(directory, name)).find(existsSync);
      if (path !== undefined) return path;
      throw new Error(
        `There is no file "${name}" in [${directories.join(', ')}]. Add it with --files or ADD FILE. ` +
          "A sidecar or remote worker sees it only if it mounts the executor's directory.",
      );
    },
  };
  (globalThis as TaskGlobal)[TASK_KEY] = getCurrentTask;
  (globalThis as RetryHostGlobal)[RETRY_HOST_KEY] = () => getCurrentScope()?.retryHost;
  runningTasks.push(task);
  addAbortListener(signal, () => {
    endedTasks.add(task);
    runningTasks.splice(runningTasks.indexOf(task), 1);
  });
  return task;
}

export function runInTask<T>(task: Task, action: () => T, retryHost?: RetryHost): T {
  return storage.run({ task, retryHost }, action);
}

/** Inside `runInTask`, replaces `task().signal`, for example with one that has a timeout. */
export function runWithSignal<T>(signal: AbortSignal, action: () => T): T {
  const scope = getCurrentScope()!;
  if (signal === getCurrentTask()!.signal) return action();
  const attemptTask: Task = Object.create(scope.task, { signal: { value: signal } });
  return storage.run({ ...scope, attemptTask }, action);
}
