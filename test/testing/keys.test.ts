import { expect, test } from 'vitest';
import { t, udf } from '../../src/sdk/index.ts';
import { harness } from '../../src/testing/index.ts';

const addTotal = udf.partition({
  partitionBy: { key: t.string.nullable() },
  input: { amount: t.int },
  returns: { total: t.int },
  passThrough: true,
  async *run(rows) {
    for await (const { amount } of rows) yield { total: amount };
  },
});

test.each([
  [{ kee: 'a', amount: 1 }, 'key is missing.'],
  [{ key: 'a', amount: 1, total: 99 }, 'Both the table and the result have a column total.'],
])('the harness rejects the row %j', async (row, message) => {
  await expect(harness(addTotal).call([row])).rejects.toThrow(message);
});
