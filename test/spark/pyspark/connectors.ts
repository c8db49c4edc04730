// The sources and the sink of connector_cases.py.
import { t, udf } from 'tsudf';

export const letter_source = udf.source({
  options: { text: t.string, repeat: t.int.default(1) },
  returns: { id: t.int, letter: t.string },
  partition: t.int,
  run: {
    getPartitions: ({ options }) => Array.from(options.text, (_, index) => index),
    read: (id, { options }) => [{ id, letter: options.text[id]!.repeat(options.repeat) }],
  },
});

export const tick_source = udf.source({
  returns: { id: t.int },
  offset: t.int,
  run: {
    getInitialOffset: () => 0,
    getLatestOffset: ({ start }) => Math.min(start + 2, 3),
    read: (_, { start, end }) => Array.from({ length: end - start }, (_, i) => ({ id: start + i })),
  },
});

export const id_sink = udf.sink({
  options: { label: t.string },
  input: { id: t.long },
  message: t.array(t.long),
  run: {
    write: (rows) => Array.fromAsync(rows, ({ id }) => id),
    commit: (messages, { options, batchId = '-' }) =>
      console.log(`${options.label} ${batchId}: ${messages.join(';')}`),
  },
});
