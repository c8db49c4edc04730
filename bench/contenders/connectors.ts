// tsudf's side of the sources suite. connectors.py has the same sources and sinks.
import { t, udf } from 'tsudf';

const BATCH_ROW_COUNT = 10_000;
const PARTITION_COUNT = 2;

const options = { rowCount: t.int };
const columns = { id: t.int, name: t.string, amount: t.double };
const partition = t.struct({ start: t.int, end: t.int });

const getPartitions = ({ options: { rowCount } }: { options: { rowCount: number } }) =>
  Array.from({ length: PARTITION_COUNT }, (_, index) => ({
    start: Math.floor((rowCount * index) / PARTITION_COUNT),
    end: Math.floor((rowCount * (index + 1)) / PARTITION_COUNT),
  }));

const NAMES = Array.from({ length: 1000 }, (_, index) => `customer ${index}`);

export const row_source = udf.source({
  options,
  returns: columns,
  partition,
  run: {
    getPartitions,
    *read({ start, end }) {
      for (let id = start; id < end; id++) yield { id, name: NAMES[id % 1000]!, amount: id / 4 };
    },
  },
});

export const async_row_source = udf.source({
  options,
  returns: columns,
  partition,
  run: {
    getPartitions,
    async *read({ start, end }) {
      for (let id = start; id < end; id++) yield { id, name: NAMES[id % 1000]!, amount: id / 4 };
    },
  },
});

export const batch_source = udf.source({
  options,
  returns: columns,
  partition,
  batches: true,
  run: {
    getPartitions,
    *read({ start, end }) {
      for (let first = start; first < end; first += BATCH_ROW_COUNT) {
        const length = Math.min(BATCH_ROW_COUNT, end - first);
        const batch = {
          id: new Int32Array(length),
          name: [] as string[],
          amount: new Float64Array(length),
        };
        for (let row = 0; row < length; row++) {
          const id = first + row;
          batch.id[row] = id;
          batch.name.push(NAMES[id % 1000]!);
          batch.amount[row] = id / 4;
        }
        yield batch;
      }
    },
  },
});

export const idle_source = udf.source({
  returns: { id: t.int },
  offset: t.int,
  run: { getInitialOffset: () => 0, getLatestOffset: () => 1, read: () => [{ id: 0 }] },
});

/** Each sink adds up all three columns, and its `commit` compares the sum with `expectedSum`. */
function checkSum(sums: number[], { options }: { options: { expectedSum: number } }) {
  const sum = sums.reduce((left, right) => left + right);
  if (sum !== options.expectedSum)
    throw new Error(`The sum is ${sum}, not ${options.expectedSum}.`);
}

export const row_sink = udf.sink({
  options: { expectedSum: t.double },
  input: columns,
  message: t.double,
  run: {
    async write(rows) {
      let sum = 0;
      for await (const { id, name, amount } of rows) sum += id + name.length + amount;
      return sum;
    },
    commit: checkSum,
  },
});

export const batch_sink = udf.sink({
  options: { expectedSum: t.double },
  input: columns,
  message: t.double,
  batches: true,
  run: {
    async write(batches) {
      let sum = 0;
      for await (const { id, name, amount } of batches)
        for (let row = 0; row < id.length; row++)
          sum += id[row]! + name[row]!.length + amount[row]!;
      return sum;
    },
    commit: checkSum,
  },
});
