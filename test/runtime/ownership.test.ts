// A function may keep, modify and transfer its arguments.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { createReader } from '../../src/converters/index.ts';
import { t, udf } from '../../src/sdk/index.ts';
import { CallMode } from '../../src/generated/tsudf/stream_pb.ts';
import { harness } from '../../src/testing/index.ts';
import { writeColumn } from '../converters/support.ts';
import { createRange, fromColumn, openStage } from './support.ts';

setFlagsFromString('--expose-gc');
globalThis.gc = runInNewContext('gc');

const binaryShapes = [
  ['BINARY', t.binary, (bytes) => bytes, (value) => value],
  ['an array', t.array(t.binary), (bytes) => [bytes], ([bytes]) => bytes],
  ['a map', t.map(t.int, t.binary), (bytes) => new Map([[0, bytes]]), (map) => map.get(0)],
  ['a struct', t.struct({ bytes: t.binary }), (bytes) => ({ bytes }), ({ bytes }) => bytes],
  ['a variant', t.variant, (bytes) => [bytes], ([bytes]) => bytes],
  ['a geometry', t.geometry(0), (wkb) => ({ srid: 0, wkb }), ({ wkb }) => wkb],
];

test.each(binaryShapes)(
  'bytes in %s have their own transferable buffer',
  async (_, type, wrap, unwrap) => {
    const transfer = (value) => {
      const { buffer } = unwrap(value);
      return new Uint8Array(structuredClone(buffer, { transfer: [buffer] }));
    };
    const expected = [0, 3, 20_000, 5].map((length) => new Uint8Array(length).fill(length));
    const rows = expected.map((bytes) => [wrap(bytes)]);
    const signature = { args: [type], returns: t.binary };
    expect(await harness(udf.scalar({ ...signature, run: transfer })).callMany(rows)).toEqual(
      expected,
    );
    const vector = udf.vector({ ...signature, run: (values) => values.map(transfer) });
    expect(await harness(vector).callMany(rows)).toEqual(expected);
  },
);

test("a typed array is a view, and transferring its batch is the function's error", async () => {
  const define = (run) =>
    udf.scalar({ args: [t.array(t.int).asTypedArray()], returns: t.int, run });
  const rows = [[[1]], [[2]]];
  const [first, second] = await harness(define((view) => view.byteOffset)).callMany(rows);
  expect(second - first).toBe(4);
  const transfer = ({ buffer }) => structuredClone(buffer, { transfer: [buffer] }).byteLength;
  await expect(harness(define(transfer)).callMany(rows)).rejects.toThrow(
    /Function f failed.*DataCloneError/,
  );
});

function getLiveBytes() {
  gc();
  gc();
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

const createText = (index, filler) =>
  `${index}`.padEnd(index % 200 === 0 ? 40 : 30 + (index % 7) * 20, filler);

test.each([
  ['ASCII strings', t.string, (index) => createText(index, 'x')],
  ['other strings', t.string, (index) => createText(index, 'é')],
  ['strings in variants', t.variant, (index) => createText(index, 'x')],
  ['binaries', t.binary, (index) => Buffer.from(createText(index, 'x'))],
])('keeping one in 200 %s retains a small multiple of their size', (_, type, createValue) => {
  const keepSamples = () => {
    const source = writeColumn(type, createRange(2000).map(createValue));
    return createRange(200).flatMap(() => {
      const read = createReader(type.spec, structuredClone(source));
      return createRange(2000)
        .map((row) => read(row))
        .filter((_, row) => row % 200 === 0);
    });
  };
  const samples = keepSamples();
  const count = samples.length;
  const bytesWithSamples = getLiveBytes();
  samples.length = 0;
  // Each value has 40 characters, and its batch about 180,000.
  expect((bytesWithSamples - getLiveBytes()) / count).toBeLessThan(16 * 40);
});

test.each([
  [true, (state, view) => state ?? view],
  [false, (state, view) => state ?? view.slice()],
])('states that retain their batches request a flush: %s', async (expected, add) => {
  const vector = t.array(t.double).asTypedArray();
  const state = vector.nullable();
  const methods = { init: () => null, add, merge: (left) => left, finish: (value) => value };
  const fn = udf.aggregate({ args: [vector], state, returns: state, run: methods });
  const { runToEnd } = await openStage({
    calls: [{ fn, mode: CallMode.PARTIAL, inputs: [fromColumn(0)] }],
    input: [vector, t.int],
    output: [t.struct({ state })],
    groupColumn: 1,
  });
  const filler = new Float64Array(2 ** 17);
  getLiveBytes();
  const { responses } = await runToEnd(
    createRange(100).map((group) => [
      [[1], group],
      [filler, group],
    ]),
  );
  expect(responses.some(({ metadata }) => metadata.flushRequested)).toBe(expected);
});
