import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { CallMode } from '../../src/generated/tsudf/stream_pb.ts';
import { t, udf } from '../../src/sdk/index.ts';
import { SEEDED } from '../support/samples.ts';
import { fromColumn, openStage, runStage } from './support.ts';

/** Lists a frame's values. `add` and `finish` both mutate the state, as they are allowed to. */
const listValues = udf.aggregate({
  args: [t.int],
  returns: t.string,
  state: t.array(t.int),
  run: {
    init: () => [],
    add: (values, x) => (values.push(x), values),
    merge: (left, right) => [...left, ...right],
    finish: (values) => values.splice(0).join(),
  },
});

/** An input row is `[value, isGroupStart, frameEnd, frameSize]`. */
const createOptions = (overrides = {}) => ({
  calls: [{ fn: listValues, mode: CallMode.WINDOW, inputs: [fromColumn(0)] }],
  input: [t.int, t.boolean, t.long, t.long],
  output: [t.string],
  groupColumn: 1,
  frameEndColumn: 2,
  ...overrides,
});

test('each row gets the result of its frame, for any groups, frame bounds and batch size', () => {
  const groups = fc.array(fc.array(fc.option(fc.nat(9)), { minLength: 1 }), { maxLength: 4 });
  // The bounds are offsets from the current row. Infinity means UNBOUNDED.
  const preceding = fc.constantFrom(0, 1, 3, Infinity);
  const following = fc.constantFrom(0, 2, Infinity);
  const batchSizes = fc.integer({ min: 1, max: 8 });
  const property = fc.asyncProperty(
    groups,
    preceding,
    following,
    batchSizes,
    async (valuesByGroup, before, after, batchSize) => {
      const inputRows = [];
      const expected = [];
      for (const values of valuesByGroup) {
        for (const [index, value] of values.entries()) {
          const [start, end] = [
            Math.max(index - before, 0),
            Math.min(index + after + 1, values.length),
          ];
          inputRows.push([value, index === 0, end, end - start]);
          expected.push([
            values
              .slice(start, end)
              .filter((x) => x !== null)
              .join(),
          ]);
        }
      }
      const batches = [];
      while (inputRows.length > 0) batches.push(inputRows.splice(0, batchSize));
      const options = createOptions({ frameSizeColumn: before === Infinity ? undefined : 3 });
      const { rows, responses, error } = await runStage(options, batches);
      expect({ rows, error }).toEqual({ rows: expected, error: undefined });
      expect(responses.filter(({ metadata }) => metadata?.lastForInput)).toHaveLength(
        batches.length,
      );
    },
  );
  return fc.assert(property, { ...SEEDED, numRuns: 60 });
});

test('a row is returned when its frame is complete, and a growing frame adds each row once', async () => {
  const { responses, getStatistic } = await runStage(createOptions(), [
    [
      [1, true, 1, null],
      [2, false, 3, null],
    ],
    [[3, false, 3, null]],
  ]);
  expect(
    responses.map(({ rows, metadata }) => (metadata?.lastForInput ? 'last' : rows.flat())),
  ).toEqual([['1'], 'last', ['1,2,3', '1,2,3'], 'last']);
  expect([getStatistic('f0', 'rowsIn'), getStatistic('f0', 'rowsOut')]).toEqual([3, 3]);
});

test('a frame that starts before the previous frame is a protocol error', async () => {
  const { error } = await runStage(createOptions({ frameSizeColumn: 3 }), [
    [
      [1, true, 2, 1],
      [2, false, 2, 2],
    ],
  ]);
  expect(error).toMatchObject({
    kind: 'protocol',
    message: 'The window frame from row 0 to row 2 is out of order.',
  });
});

test.each([
  [{ frameEndColumn: undefined }, 'WINDOW needs group_column and frame_end_column.'],
  [{ groupColumn: 0 }, 'The group column is INT, but must be BOOLEAN.'],
  [{ frameSizeColumn: 9 }, 'The frame size column does not exist.'],
])('the columns %o are a protocol error', async (overrides, message) => {
  await expect(openStage(createOptions(overrides))).rejects.toMatchObject({
    kind: 'protocol',
    message,
  });
});
