// Decodes a RecordBatch message without copying. It makes all checks, so that readers need none.
import { CompressionType } from 'apache-arrow/fb/compression-type';
import { MessageHeader } from 'apache-arrow/fb/message-header';
import { RecordBatch } from 'apache-arrow/fb/record-batch';
import type { FieldSpec, TypeSpec } from '../sdk/types/index.ts';
import type { BatchMetadata } from '../generated/tsudf/stream_pb.ts';
import { ArrowError, readHeader, readMessage } from './message.ts';
import { decodeBatchMetadata } from './batch-metadata.ts';
import {
  asBuffer,
  type Column,
  countUnsetBits,
  createColumn,
  createEmptyColumn,
  getLayout,
  viewAs,
} from './column.ts';
import { decompressLz4 } from './lz4.ts';

/** Rows with no columns, VOID values and empty structs take no bytes, so no size bounds them. */
const MAX_ZERO_WIDTH_VALUES = 2 ** 22;
const MAX_DECOMPRESSED_BYTES = 256 * 2 ** 20;
/** In place of the size of a compressed buffer, this means that it is stored uncompressed. */
const UNCOMPRESSED_MARKER = -1;

export interface Batch {
  length: number;
  columns: Column[];
  metadata?: BatchMetadata;
}

/** The columns are views of `message`, which must not be changed while they are in use. */
export function decodeBatch(message: Uint8Array, fields: readonly FieldSpec[]): Batch {
  const ipcMessage = readMessage(message);
  const header = readHeader(ipcMessage, MessageHeader.RecordBatch, new RecordBatch());
  // Only an end-of-stream marker may follow. A second batch would be silently dropped.
  if (message.length - ipcMessage.byteLength > 8) {
    throw new ArrowError('A message must contain exactly one Arrow batch.');
  }
  const length = checkCount(header.length());
  const metadata = decodeBatchMetadata(ipcMessage);
  const columns =
    length === 0 && header.nodesLength() === 0
      ? fields.map(({ type }) => createEmptyColumn(type))
      : new ColumnDecoder(header, ipcMessage.body).decodeAll(
          fields,
          length,
          metadata?.dictionaryColumns,
        );
  return { length, columns, metadata };
}

class ColumnDecoder {
  readonly #header: RecordBatch;
  readonly #body: BodyReader;
  #nodeIndex = 0;

  constructor(header: RecordBatch, body: Uint8Array) {
    this.#header = header;
    this.#body = new BodyReader(header, body);
  }

  decodeAll(
    fields: readonly FieldSpec[],
    length: number,
    dictionaryColumns: number[] = [],
  ): Column[] {
    if (fields.length === 0) checkZeroWidthCount(length);
    const columns = fields.map(({ type }, i) =>
      dictionaryColumns.includes(i) ? this.#decodeDictionary(type) : this.#decode(type),
    );
    if (this.#nodeIndex !== this.#header.nodesLength() || !this.#body.isExhausted) {
      throw new ArrowError('A batch has more columns or buffers than its schema.');
    }
    if (columns.some((column) => column.length !== length)) {
      throw new ArrowError(`A batch of ${length} rows has a column of a different length.`);
    }
    return columns;
  }

  #decode(type: TypeSpec): Column {
    if (this.#nodeIndex >= this.#header.nodesLength()) {
      throw new ArrowError('A batch has fewer columns than its schema.');
    }
    const node = this.#header.nodes(this.#nodeIndex++)!;
    const length = checkCount(node.length());
    const column = createColumn(type, length);
    const { storage, width, children } = getLayout(type);
    if (storage === 'none' || (storage === 'struct' && children.length === 0))
      checkZeroWidthCount(length);
    if (storage === 'none') return { ...column, nullCount: length };

    this.#decodeValidity(column, checkCount(node.nullCount()));
    if (storage === 'bytes' || storage === 'list') column.offsets = this.#decodeOffsets(column);
    const end = storage === 'bytes' || storage === 'list' ? column.offsets[length]! : length;
    if (storage === 'bits') column.data = this.#body.readNext(Math.ceil(length / 8));
    if (storage === 'fixed') column.data = this.#body.readNext(length * width, Math.min(width, 8));
    if (storage === 'bytes') column.data = this.#body.readNext(end);
    column.children = children.map((child) => this.#decode(child.type));
    if (column.children.some((child) => child.length < end)) {
      throw new ArrowError('A nested Arrow column is shorter than its parent needs.');
    }
    return column;
  }

  #decodeDictionary(type: TypeSpec): Column {
    if (type.kind !== 'string') throw new ArrowError('Only a STRING column can be a dictionary.');
    const column = this.#decode({ kind: 'int', nullable: true });
    const entries = this.#decode(type);
    const indexes = viewAs(Uint32Array, column.data);
    for (let row = 0; row < column.length; row++) {
      if (indexes[row]! >= entries.length)
        throw new ArrowError('A dictionary index is out of range.');
    }
    // `takeRows` shares the dictionary with its result, which can outlive the message.
    const { validity, offsets, data } = entries;
    const dictionary = {
      ...entries,
      validity: validity.slice(),
      offsets: offsets.slice(),
      data: data.slice(),
    };
    return { ...column, type, dictionary };
  }

  #decodeValidity(column: Column, nullCount: number): void {
    const validity = this.#body.readNext(nullCount && Math.ceil(column.length / 8));
    if (nullCount === 0) return;
    if (countUnsetBits(validity, column.length) !== nullCount) {
      throw new ArrowError("An Arrow column's count of NULLs differs from its validity bits.");
    }
    column.validity = validity;
    column.nullCount = nullCount;
  }

  #decodeOffsets({ type, length }: Column): Int32Array {
    const width = type.layout === 'large' ? 8 : 4;
    // A column with no rows may omit even its first offset.
    const words = viewAs(Int32Array, this.#body.readNext(length && (length + 1) * width, 4));
    if (length === 0) return new Int32Array(1);
    const offsets = width === 8 ? narrowOffsets(words, length + 1) : words.subarray(0, length + 1);
    for (let i = 0, previous = 0; i <= length; previous = offsets[i++]!) {
      if (offsets[i]! < previous) throw new ArrowError("An Arrow column's offsets are not valid.");
    }
    return offsets;
  }
}

/**
 * Converts 64-bit offsets to 32 bits. One that does not fit becomes -1, which the caller rejects.
 */
function narrowOffsets(words: Int32Array, count: number): Int32Array {
  return new Int32Array(count).map((_, i) => (words[2 * i + 1] === 0 ? words[2 * i]! : -1));
}

function checkCount(count: bigint): number {
  if (count >= 0n && count < 2n ** 31n) return Number(count);
  throw new ArrowError(`An Arrow batch has an invalid value count: ${count}.`);
}

function checkZeroWidthCount(length: number): void {
  if (length <= MAX_ZERO_WIDTH_VALUES) return;
  throw new ArrowError(
    `A batch has ${length} values that have no data, over the limit of ${MAX_ZERO_WIDTH_VALUES}.`,
  );
}

/** Reads the buffers of a message's body in order: checks bounds, decompresses and aligns. */
class BodyReader {
  readonly #header: RecordBatch;
  readonly #body: Uint8Array;
  readonly #codec: CompressionType | undefined;
  #index = 0;
  #bytesRead = 0;
  #bytesDecompressed = 0;

  constructor(header: RecordBatch, body: Uint8Array) {
    this.#header = header;
    this.#body = body;
    this.#codec = header.compression()?.codec();
  }

  get isExhausted(): boolean {
    return this.#index === this.#header.buffersLength();
  }

  /** Returns the next buffer, which must have at least `size` bytes. */
  readNext(size: number, alignment = 1): Uint8Array {
    const stored = this.#locateNext();
    const bytes = this.#codec === undefined || !stored.length ? stored : this.#decompress(stored);
    if (bytes.length < size) {
      throw new ArrowError(`An Arrow buffer has ${bytes.length} bytes, but needs ${size}.`);
    }
    // Users receive views of this, so it must not be a Buffer, whose slice() does not copy.
    const view = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
    return view.byteOffset % alignment === 0 ? view : view.slice();
  }

  #locateNext(): Uint8Array {
    if (this.#index >= this.#header.buffersLength()) {
      throw new ArrowError('A batch has fewer buffers than its schema needs.');
    }
    const region = this.#header.buffers(this.#index++)!;
    const offset = Number(region.offset());
    const length = Number(region.length());
    this.#bytesRead += length;
    if (
      offset < 0 ||
      length < 0 ||
      Math.max(offset + length, this.#bytesRead) > this.#body.length
    ) {
      throw new ArrowError("An Arrow buffer overlaps another, or lies outside its message's body.");
    }
    return this.#body.subarray(offset, offset + length);
  }

  #decompress(stored: Uint8Array): Uint8Array {
    const size = stored.length < 8 ? NaN : Number(asBuffer(stored).readBigInt64LE(0));
    const compressed = stored.subarray(8);
    if (size === UNCOMPRESSED_MARKER) return compressed;
    if (size === 0) return compressed.subarray(0, 0);
    if (!(size > 0)) throw new ArrowError('A compressed Arrow buffer has no valid size.');
    if ((this.#bytesDecompressed += size) > MAX_DECOMPRESSED_BYTES) {
      throw new ArrowError(
        `A batch decompresses to ${this.#bytesDecompressed} bytes or more, over the limit of ${MAX_DECOMPRESSED_BYTES}. Send smaller batches.`,
      );
    }
    const bytes = decompress(this.#codec!, compressed, size);
    if (bytes.length === size) return bytes;
    throw new ArrowError(`An Arrow buffer decompressed to ${bytes.length} bytes, not ${size}.`);
  }
}

function decompress(codec: CompressionType, compressed: Uint8Array, size: number): Uint8Array {
  if (codec === CompressionType.LZ4_FRAME) return decompressLz4(compressed, size);
  if (codec !== CompressionType.ZSTD) throw new ArrowError('A batch names an unknown codec.');
  try {
    // zlib is loaded on demand, because few streams are compressed and every thread loads this
    // file.
    const { zstdDecompressSync } = process.getBuiltinModule('node:zlib');
    return zstdDecompressSync(compressed, { maxOutputLength: size });
  } catch (cause) {
    throw new ArrowError('A zstd-compressed Arrow buffer is corrupt.', { cause });
  }
}
