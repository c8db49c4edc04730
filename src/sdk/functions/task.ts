/** The Spark task that a function is running in. */
export interface Task {
  readonly stage: number;
  readonly partition: number;
  /** 0 for the first attempt, and incremented each time Spark retries the task. */
  readonly attempt: number;
  /** The Spark session's time zone, in a form that Temporal and Intl accept. */
  readonly timeZone: string;
  /** The number of CPUs that Spark has reserved for the task. It may be a fraction. */
  readonly cpus: number;
  /** The addresses of the task's accelerators by resource name, such as `{ gpu: ['0'] }`. */
  readonly resources: Readonly<Record<string, readonly string[]>>;
  /** Aborts when the query is cancelled or the task ends. */
  readonly signal: AbortSignal;
  /** Returns the setting `spark.tsudf.secret.<name>`. Throws if it is not set. */
  secret(name: string): string;
  /** Returns the local path of a file or archive that was added to Spark. Throws if there is none. */
  getFilePath(name: string): string;
}

/** The runtime stores the function that returns the current task on `globalThis` under this key. */
export const TASK_KEY: unique symbol = Symbol.for('tsudf.task');

export interface TaskGlobal {
  [TASK_KEY]?: () => Task | undefined;
}

/** Returns the running task. Call it inside `run` or `setup`. */
export function task(): Task {
  const current = (globalThis as TaskGlobal)[TASK_KEY]?.();
  if (current) return current;
  throw new Error(
    "task() works only while a function runs. Call it in `run` or `setup`, not at a module's top level, and in tests run the function through tsudf/testing.",
  );
}
