import { harness } from 'tsudf/testing';
import { expect, test } from 'vitest';
import { slug } from './udfs.ts';

test('slug joins the words of a title', async () => {
  await using fn = harness(slug);
  expect(await fn.call('Hello, Spark!')).toBe('hello-spark');
  // A NULL argument skips the call and returns NULL, like most of Spark's built-in functions.
  expect(await fn.call(null)).toBeNull();
});
