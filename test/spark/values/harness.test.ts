// The harness and Spark get the same arguments, and must both return one value or both fail.
import { join } from 'node:path';
import { Decimal } from 'tsudf';
import { harness } from 'tsudf/testing';
import { expect, test } from 'vitest';
import { openFileSession } from '../../support/spark.ts';

const functions = await import('./harness-functions.ts');
const spark = await openFileSession();
await spark.register(join(import.meta.dirname, 'harness-functions.ts'));

const REJECTED = Symbol('rejected');
/** Only an error that names the argument counts as a rejection, unlike a syntax error in the test. */
const getOutcome = (result) =>
  result.catch((error) => (/argument|args\[/i.test(error.message) ? REJECTED : error));

test.each([
  ['of_decimal', '1.50', '1.5', "'1.50'"],
  ['of_decimal', '1.2300', new Decimal('1.2300'), "'1.23'"],
  ['of_decimal', '1.005', '1.005', REJECTED],
  ['of_decimal', '1.005D', 1.005, REJECTED],
  ['of_decimal', '0.1D + 0.2D', 0.1 + 0.2, REJECTED],
  ['of_float', '0.1', 0.1, '0.10000000149011612'],
  ['of_float', '0.123456789', 0.123456789, REJECTED],
  ['of_float', '16777217', 16777217, REJECTED],
  ['of_float', '1e-50', 1e-50, REJECTED],
  ['of_double', '9007199254740992', 2n ** 53n, '9007199254740992'],
  [
    'of_double',
    '0.12345678901234567890',
    new Decimal('0.12345678901234567890'),
    '0.12345678901234568',
  ],
  ['of_nested', "map('a', array(1.005))", { a: ['1.005'] }, REJECTED],
  ['of_nested', "map('a', array(NULL))", { a: [null] }, null],
  ['of_struct', 'struct(1 AS ID, 2 AS Size)', { ID: 1, Size: 2 }, '{ id: 1, size: 2 }'],
  ['of_struct', 'struct(2 AS size)', { size: 2 }, REJECTED],
])('%s(%s)', async (name, literal, argument, expected) => {
  const fromSpark = spark.query(`SELECT ${name}(${literal}) AS text`).then(([{ text }]) => text);
  const fromHarness = harness(functions[name]).call(argument);
  expect(await Promise.all([fromSpark, fromHarness].map(getOutcome))).toEqual([expected, expected]);
});

test('the rules apply to constants, to the rows of a partition, and to a large BIGINT', async () => {
  const withRate = harness(functions.of_constant, { constants: { rate: '0.125' } });
  await expect(withRate.call()).rejects.toThrow(
    "rate is '0.125', which would change as DECIMAL(5,2)",
  );
  await expect(spark.sql`SELECT of_constant(rate => 0.125)`).rejects.toThrow('can lose data');
  const ofRows = harness(functions.of_rows);
  expect(await ofRows.call([{ PRICE: 1.5 }])).toEqual([{ price: '1.50' }]);
  await expect(ofRows.call([{ price: 1.005 }])).rejects.toThrow('price is 1.005');
  await expect(harness(functions.of_double).call(2n ** 53n + 1n)).rejects.toThrow('as DOUBLE');
});
