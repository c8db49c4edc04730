import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { SpillQueue } from '../../src/runtime/operators/groups/spill-queue.ts';

/** The file is unlinked, so only its descriptor leads to it. */
function readSpillFile() {
  const path = readdirSync('/proc/self/fd')
    .map((name) => `/proc/self/fd/${name}`)
    .find((path) => {
      try {
        return readlinkSync(path).includes('tsudf-spill');
      } catch {
        // The descriptor of the directory listing is already closed.
        return false;
      }
    });
  return readFileSync(path);
}

test.runIf(process.platform === 'linux')('a spill file contains no plaintext', () => {
  const row = new TextEncoder().encode('ann@example.com '.repeat(64));
  using queue = new SpillQueue();
  for (const entry of [new Uint8Array(16 * 2 ** 20), row, row]) queue.push(entry);
  const content = readSpillFile();
  expect(content.length).toBe(2 * row.length);
  expect(content.includes('example')).toBe(false);
  expect(content.subarray(0, row.length)).not.toEqual(content.subarray(row.length));
  expect(queue.shift().length).toBe(16 * 2 ** 20);
  expect([queue.shift(), queue.shift()]).toStrictEqual([row, row]);
});
