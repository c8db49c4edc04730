// The framing of every Arrow IPC message: a continuation marker, a length, a flatbuffer and a body.
import { KeyValue } from 'apache-arrow/fb/key-value';
import { Message } from 'apache-arrow/fb/message';
import { MessageHeader } from 'apache-arrow/fb/message-header';
import { MetadataVersion } from 'apache-arrow/fb/metadata-version';
import { Builder, ByteBuffer } from 'flatbuffers';
import { TsudfError } from '../common/index.ts';
import { asBuffer } from './column.ts';

const CONTINUATION = -1;
const PREFIX_BYTES = 8;
const MAX_METADATA_ENTRIES = 1000;

export const END_OF_STREAM: Uint8Array = Uint8Array.of(255, 255, 255, 255, 0, 0, 0, 0);

/** A message is not valid Arrow, does not match its schema, or exceeds a limit. */
export class ArrowError extends TsudfError {
  override readonly name = 'ArrowError';

  constructor(message: string, options?: ErrorOptions) {
    super('protocol', message, options);
  }
}

export interface IpcMessage {
  /** The flatbuffer that precedes the body. */
  flatbuffer: Message;
  body: Uint8Array;
  /** The size of the whole message. */
  byteLength: number;
}

export function alignTo8(size: number): number {
  return Math.ceil(size / 8) * 8;
}

/** Reads the message at the start of `bytes`. */
export function readMessage(bytes: Uint8Array): IpcMessage {
  const buffer = asBuffer(bytes);
  if (bytes.length < PREFIX_BYTES || buffer.readInt32LE(0) !== CONTINUATION) {
    throw new ArrowError('The data does not start with a framed Arrow IPC message.');
  }
  const bodyStart = PREFIX_BYTES + buffer.readUInt32LE(4);
  if (bodyStart > bytes.length) throw new ArrowError("An Arrow message's metadata is truncated.");
  const flatbuffer = Message.getRootAsMessage(
    new ByteBuffer(bytes.subarray(PREFIX_BYTES, bodyStart)),
  );
  const byteLength = bodyStart + Number(flatbuffer.bodyLength());
  if (byteLength < bodyStart || byteLength > bytes.length) {
    throw new ArrowError("An Arrow message's body is truncated.");
  }
  return { flatbuffer, body: bytes.subarray(bodyStart, byteLength), byteLength };
}

export function readHeader<T>({ flatbuffer }: IpcMessage, expected: MessageHeader, table: T): T {
  if (flatbuffer.headerType() === expected && flatbuffer.header(table)) return table;
  const actual = MessageHeader[flatbuffer.headerType()] ?? 'an unknown kind';
  throw new ArrowError(`Expected an Arrow ${MessageHeader[expected]} message, but got ${actual}.`);
}

interface HasMetadata {
  customMetadataLength(): number;
  customMetadata(index: number): KeyValue | null;
}

export function readCustomMetadata(table: HasMetadata): Map<string, string> {
  const count = table.customMetadataLength();
  if (count < 0 || count > MAX_METADATA_ENTRIES) {
    throw new ArrowError(
      `Arrow metadata has ${count} entries, and the limit is ${MAX_METADATA_ENTRIES}.`,
    );
  }
  const metadata = new Map<string, string>();
  for (let i = 0; i < count; i++) {
    const entry = table.customMetadata(i)!;
    const key = entry.key() ?? '';
    // Entries can overlap in a flatbuffer, so repeated keys could expand a small message without
    // limit.
    if (metadata.has(key)) throw new ArrowError('Arrow metadata repeats a key.');
    metadata.set(key, entry.value() ?? '');
  }
  return metadata;
}

export function buildCustomMetadata(
  builder: Builder,
  metadata: Iterable<[string, string]>,
): number {
  const entries = Array.from(metadata, ([key, value]) =>
    KeyValue.createKeyValue(builder, builder.createString(key), builder.createString(value)),
  );
  return entries.length && Message.createCustomMetadataVector(builder, entries);
}

/**
 * Returns the message in a separate ArrayBuffer, so that it can be transferred to another thread.
 */
export function writeMessage(
  headerType: MessageHeader,
  buildHeader: (builder: Builder) => number,
  buffers: readonly Uint8Array[] = [],
  metadata: [string, string][] = [],
): Uint8Array<ArrayBuffer> {
  const builder = new Builder(512);
  const bodyLength = buffers.reduce((sum, buffer) => sum + alignTo8(buffer.length), 0);
  builder.finish(
    Message.createMessage(
      builder,
      MetadataVersion.V5,
      headerType,
      buildHeader(builder),
      BigInt(bodyLength),
      buildCustomMetadata(builder, metadata),
    ),
  );
  const flatbufferBytes = builder.asUint8Array();
  const output = Buffer.allocUnsafeSlow(
    PREFIX_BYTES + alignTo8(flatbufferBytes.length) + bodyLength,
  );
  output.writeInt32LE(CONTINUATION, 0);
  let offset = output.writeInt32LE(alignTo8(flatbufferBytes.length), 4);
  for (const part of [flatbufferBytes, ...buffers]) {
    output.set(part, offset);
    for (offset += part.length; offset % 8 !== 0;) output[offset++] = 0;
  }
  return new Uint8Array(output.buffer, 0, output.length);
}
