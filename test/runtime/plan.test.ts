import { expect, test } from 'vitest';
import { CallMode } from '../../src/generated/tsudf/stream_pb.ts';
import { t, udf } from '../../src/sdk/index.ts';
import { fromCall, fromColumn, openStage } from './support.ts';

const double = udf.scalar({ args: [t.int], returns: t.int, run: (x) => 2 * x });
const join = udf.scalar({ args: [t.int, t.string], returns: t.string, run: (x, s) => x + s });
const table = udf.table({ args: [], returns: { n: t.int }, run: () => [] });

test.each([
  ['no call', [], 'is empty'],
  ['too few inputs', [{ fn: double }], 'takes 1 arguments'],
  ['a missing column', [{ fn: double, inputs: [fromColumn(5)] }], 'does not exist'],
  [
    'a column of another type',
    [{ fn: double, inputs: [fromColumn(1)] }],
    'is STRING, but must be INT',
  ],
  [
    'a missing null guard',
    [{ fn: double, inputs: [fromColumn(0)], nullGuards: [fromColumn(5)] }],
    'A null guard of f0 does not exist',
  ],
  ['its own result', [{ fn: double, inputs: [fromCall(0)] }], 'does not exist'],
  [
    'a guard that is not BOOLEAN',
    [{ fn: double, inputs: [fromColumn(0)], guardColumn: 0 }],
    'guard',
  ],
  [
    'a scalar in PARTIAL mode',
    [{ fn: double, inputs: [fromColumn(0)], mode: CallMode.PARTIAL }],
    'has no mode PARTIAL',
  ],
  ['a table function and a scalar', [{ fn: double }, { fn: table }], 'cannot share'],
  [
    'a wrong output type',
    [{ fn: join, inputs: [fromColumn(0), fromColumn(1)] }],
    'Output column 0',
  ],
])('a list with %s is a protocol error', async (_, calls, message) => {
  await expect(
    openStage({ calls, input: [t.int, t.string], output: [t.int] }),
  ).rejects.toMatchObject({
    kind: 'protocol',
    message: expect.stringContaining(message),
  });
});
