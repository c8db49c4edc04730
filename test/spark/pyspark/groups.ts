// The functions of group_cases.py.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { t, task, udf } from 'tsudf';

export const add_rank = udf.partition({
  partitionBy: { odd: t.long },
  orderBy: ['id DESC'],
  input: {},
  returns: { rank: t.int },
  passThrough: true,
  async *run(rows) {
    let rank = 0;
    for await (const _ of rows) yield { rank: ++rank };
  },
});

export const count_sides = udf.cogroup({
  partitionBy: { odd: t.long },
  left: {},
  right: {},
  returns: { counts: t.array(t.int) },
  async *run(left, right) {
    yield { counts: [(await Array.fromAsync(left)).length, (await Array.fromAsync(right)).length] };
  },
});

/** Kills the executor that launched this worker. */
function killExecutor() {
  const executorPid = execFileSync('ps', ['-o', 'ppid=', '-p', `${process.ppid}`]);
  process.kill(Number(executorPid), 'SIGKILL');
}

/**
 * Returns a key's number of rows once the watermark has passed its last row by 10 seconds. With
 * `killMarker`, the first call that finds a stored state kills its executor and creates that file.
 */
export const count_until_idle = udf.stateful({
  partitionBy: { k: t.int },
  orderBy: ['ts'],
  input: { ts: t.timestamp },
  returns: { ended_at: t.timestamp, row_count: t.int },
  state: t.int,
  timeMode: 'event',
  eventTimeColumn: 'ended_at',
  constants: { killMarker: t.string.default('') },
  setup: ({ constants: { killMarker } }) => ({
    async onRows(rows, { state, timers }) {
      const received = await Array.fromAsync(rows);
      if (killMarker && state.get() && !existsSync(killMarker)) {
        writeFileSync(killMarker, '');
        killExecutor();
      }
      state.set((state.get() ?? 0) + received.length);
      for (const time of timers.list()) timers.delete(time);
      timers.add(received.at(-1).ts.add({ seconds: 10 }));
    },
    *onTimer(time, { state }) {
      yield { ended_at: time, row_count: state.get() };
      state.clear();
    },
  }),
});

export const wrap_in_array = udf.scalar({
  args: [t.any],
  returns: ({ argTypes }) => t.array(argTypes[0]),
  run: (value) => [value],
});

export const to_features = udf.scalar({
  args: [t.int],
  returns: t.mlVector,
  run: (x) => (x % 2 ? [x, 0] : { size: 2, indices: [0], values: [x] }),
});

export const sum_features = udf.aggregate({
  args: [t.mlVector],
  returns: t.mlVector,
  state: t.double,
  run: {
    init: () => 0,
    add: (sum, { values }) => sum + values[0],
    merge: (a, b) => a + b,
    finish: (sum) => [sum],
  },
});

export const list_features = udf.table({
  args: [t.double],
  returns: { vectors: t.array(t.mlVector) },
  run: (x) => [{ vectors: [[x]] }],
});

export const describe_task = udf.scalar({
  args: [t.string],
  returns: t.string,
  run: (name) =>
    JSON.stringify([task().cpus, task().resources, readFileSync(task().getFilePath(name), 'utf8')]),
});
