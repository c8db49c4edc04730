// The wire format, against apache-arrow's own reader and writer, and with corrupt input.
import { zstdCompressSync } from 'node:zlib';
import * as arrow from 'apache-arrow';
import { BodyCompression } from 'apache-arrow/fb/body-compression';
import { Buffer as BufferRegion } from 'apache-arrow/fb/buffer';
import { CompressionType } from 'apache-arrow/fb/compression-type';
import { FieldNode } from 'apache-arrow/fb/field-node';
import { RecordBatch } from 'apache-arrow/fb/record-batch';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  ArrowError,
  decodeBatch,
  decodeSchema,
  decodeStream,
  encodeBatch,
  encodeSchema,
} from '../../src/arrow/index.ts';
import { writeMessage } from '../../src/arrow/message.ts';
import {
  createColumnReader,
  getColumnValues,
  loadArrowIfNeeded,
  ValueError,
} from '../../src/converters/index.ts';
import { t } from '../../src/sdk/index.ts';
import { SEEDED } from '../support/samples.ts';
import { writeColumn, arbitraryColumns, encodeColumnStream, readValues } from './support.ts';

const encodeWithLibrary = (values, type) =>
  arrow.tableToIPC(new arrow.Table({ c: arrow.vectorFromArray(values, type) }));
const decodeFirstColumn = (stream) => decodeStream(stream).batches[0].columns[0];
const createListType = (type) => new arrow.List(new arrow.Field('item', type, true));

describe.each([
  [t.boolean, new arrow.Bool(), [true, null, false]],
  [t.long, new arrow.Int64(), [-(2n ** 63n), null]],
  [t.double, new arrow.Float64(), [NaN, null, -0]],
  [t.string, new arrow.Utf8(), ['é😀', null, '']],
  [t.string, new arrow.LargeUtf8(), ['é😀', null, '']],
  [t.binary, new arrow.LargeBinary(), [Uint8Array.of(0, 255), null]],
  [t.array(t.string.nullable()), createListType(new arrow.LargeUtf8()), [['a', null], null, []]],
])('$1', (declared, arrowType, values) => {
  const type = declared.nullable();

  test("is read from apache-arrow's bytes", () => {
    expect(readValues(type, decodeFirstColumn(encodeWithLibrary(values, arrowType)))).toEqual(
      values,
    );
  });

  test("is written in the client's layout", () => {
    const [wire] = decodeSchema(encodeWithLibrary(values, arrowType));
    const vector = arrow
      .tableFromIPC(encodeColumnStream(writeColumn(type, values, wire.type)))
      .getChildAt(0);
    expect(String(vector.type)).toBe(String(arrowType));
    expect([...vector].map((v) => (v instanceof arrow.Vector ? [...v] : v))).toEqual(values);
  });

  test('is taken from a slice of a vector that a function returns', () => {
    const vector = arrow.vectorFromArray(values, arrowType).slice(1);
    expect(getColumnValues(type.spec, vector)).toEqual(values.slice(1));
  });
});

test('a column is unchanged by a round trip through a vector', async () => {
  await loadArrowIfNeeded([{ name: 'c', type: t.int.asArrow().spec }]);
  const property = fc.property(arbitraryColumns, fc.nat(3), ({ type, values }, skip) => {
    const read = createColumnReader(type.asArrow().spec, writeColumn(type, values));
    const vector = read(Math.min(skip, values.length), values.length);
    expect(getColumnValues(type.spec, vector)).toEqual(values.slice(skip));
  });
  return fc.assert(property, SEEDED);
});

test('a numeric column is a view of the message, wherever that starts', () => {
  const fields = [{ name: 'c', type: t.double.spec }];
  const message = encodeBatch({ length: 2, columns: [writeColumn(t.double, [1.5, 2.5])] });
  const read = (bytes) => createColumnReader(t.double.spec, decodeBatch(bytes, fields).columns[0]);
  expect(read(message)(0, 2).buffer).toBe(message.buffer);
  expect(read(Uint8Array.of(0, ...message).subarray(1))(0, 2)).toEqual(Float64Array.of(1.5, 2.5));
});

test('a column of another type, or of one that Spark lacks, is rejected', () => {
  expect(() => readValues(t.int, writeColumn(t.long, []))).toThrow(
    'is BIGINT, but INT is declared',
  );
  expect(() => decodeStream(encodeWithLibrary([1], new arrow.Uint8()))).toThrow(
    'Spark does not use',
  );
  expect(() => decodeStream(encodeWithLibrary(['a']))).toThrow('dictionary-encoded');
  expect(() => getColumnValues(t.int.spec, Float64Array.of(1))).toThrow('Int32Array');
  expect(() => getColumnValues(t.int.spec, arrow.vectorFromArray([1.5]))).toThrow(
    'the types differ',
  );
});

describe('compression', () => {
  const values = Array.from({ length: 64 }, (_, i) => i % 4);
  const fields = [{ name: 'c', type: t.byte.spec }];
  // Four literals, a match of 55 bytes that overlaps itself, and five literals.
  const block = [0x4f, 0, 1, 2, 3, 4, 0, 36, 0x50, 3, 0, 1, 2, 3];
  const frameHeader = Uint8Array.fromHex('04224d18604082');
  const createLz4Frame = (bytes) =>
    Uint8Array.of(...frameHeader, bytes.length, 0, 0, 0, ...bytes, 0, 0, 0, 0);

  function decode(codec, compressed, size = 64) {
    const buffer = Buffer.concat([
      new Uint8Array(BigInt64Array.of(BigInt(size)).buffer),
      compressed,
    ]);
    const header = (builder) => {
      RecordBatch.startNodesVector(builder, 1);
      FieldNode.createFieldNode(builder, 64n, 0n);
      const nodes = builder.endVector();
      RecordBatch.startBuffersVector(builder, 2);
      BufferRegion.createBuffer(builder, 0n, BigInt(buffer.length));
      BufferRegion.createBuffer(builder, 0n, 0n);
      const buffers = builder.endVector();
      const compression = BodyCompression.createBodyCompression(builder, codec, 0);
      RecordBatch.startRecordBatch(builder);
      RecordBatch.addLength(builder, 64n);
      RecordBatch.addNodes(builder, nodes);
      RecordBatch.addBuffers(builder, buffers);
      RecordBatch.addCompression(builder, compression);
      return RecordBatch.endRecordBatch(builder);
    };
    const message = writeMessage(arrow.MessageHeader.RecordBatch, header, [buffer]);
    return readValues(t.byte, decodeBatch(message, fields).columns[0]);
  }

  test('lz4, zstd and uncompressed buffers are read', () => {
    expect(decode(CompressionType.LZ4_FRAME, createLz4Frame(block))).toEqual(values);
    expect(decode(CompressionType.ZSTD, zstdCompressSync(Uint8Array.from(values)))).toEqual(values);
    expect(decode(CompressionType.ZSTD, Uint8Array.from(values), -1)).toEqual(values);
  });

  test('a buffer may not exceed its declared size, and that size is limited', () => {
    const bomb = zstdCompressSync(new Uint8Array(1 << 20));
    expect(() => decode(CompressionType.ZSTD, bomb)).toThrow('corrupt');
    expect(() => decode(CompressionType.ZSTD, bomb, 2 ** 40)).toThrow('over the limit');
    expect(() => decode(CompressionType.LZ4_FRAME, createLz4Frame(block.with(7, 37)))).toThrow(
      'corrupt',
    );
    expect(() => decode(CompressionType.LZ4_FRAME, createLz4Frame(block.with(5, 9)))).toThrow(
      'corrupt',
    );
  });
});

describe('corrupt input', () => {
  const edits = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(0, 127, 255))), {
    minLength: 1,
    maxLength: 4,
  });
  const corrupt = (bytes, changes) => {
    const copy = bytes.slice();
    for (const [offset, byte] of changes) copy[offset % copy.length] = byte;
    return copy;
  };
  const expectKnownErrorOrNone = (action) => {
    try {
      action();
    } catch (error) {
      if (!(error instanceof ArrowError || error instanceof ValueError)) throw error;
    }
  };
  const containsUndefined = (value) =>
    value === undefined ||
    (typeof value === 'object' &&
      value !== null &&
      Object.values(value instanceof Map ? [...value] : value).some(containsUndefined));

  test('causes an ArrowError or a ValueError, or decodes to complete values', () => {
    const property = fc.property(
      arbitraryColumns,
      fc.array(edits, { minLength: 20 }),
      ({ type, values }, editLists) => {
        const fields = [{ name: 'c', type: type.spec }];
        const schema = encodeSchema(fields);
        const batch = encodeBatch({ length: values.length, columns: [writeColumn(type, values)] });
        for (const changes of editLists) {
          expectKnownErrorOrNone(() => decodeSchema(corrupt(schema, changes)));
          expectKnownErrorOrNone(() => {
            const [column] = decodeBatch(corrupt(batch, changes), fields).columns;
            expect(containsUndefined(readValues(type, column))).toBe(false);
          });
        }
      },
    );
    return fc.assert(property, { ...SEEDED, numRuns: 300 });
  });

  test('a message that is truncated or repeated is rejected', () => {
    const fields = [{ name: 'c', type: t.string.spec }];
    const batch = encodeBatch({ length: 1, columns: [writeColumn(t.string, ['text'])] });
    for (let length = 0; length < batch.length; length++) {
      expect(() => decodeBatch(batch.subarray(0, length), fields)).toThrow(ArrowError);
    }
    expect(() => decodeBatch(Buffer.concat([batch, batch]), fields)).toThrow('exactly one');
  });

  test('the number of zero-width rows is limited', () => {
    expect(decodeBatch(encodeBatch({ length: 3, columns: [] }), []).length).toBe(3);
    expect(() => decodeBatch(encodeBatch({ length: 2 ** 30, columns: [] }), [])).toThrow('limit');
  });
});
