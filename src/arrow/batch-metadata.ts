// Reads and writes the BatchMetadata of stream.proto in a RecordBatch message's custom metadata.
import { create, fromBinary, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import { MessageHeader } from 'apache-arrow/fb/message-header';
import { RecordBatch } from 'apache-arrow/fb/record-batch';
import { type BatchMetadata, BatchMetadataSchema } from '../generated/tsudf/stream_pb.ts';
import {
  ArrowError,
  type IpcMessage,
  readMessage,
  readHeader,
  readCustomMetadata,
  writeMessage,
} from './message.ts';

const METADATA_KEY = 'tsudf';

export type BatchMetadataInit = MessageInitShape<typeof BatchMetadataSchema>;

export function readBatchMetadata(message: Uint8Array): BatchMetadata | undefined {
  return decodeBatchMetadata(readMessage(message));
}

export function decodeBatchMetadata({ flatbuffer }: IpcMessage): BatchMetadata | undefined {
  const text = readCustomMetadata(flatbuffer).get(METADATA_KEY);
  if (text === undefined) return undefined;
  try {
    return fromBinary(BatchMetadataSchema, Uint8Array.fromBase64(text));
  } catch (cause) {
    throw new ArrowError("A batch's BatchMetadata is corrupt.", { cause });
  }
}

export function encodeBatchMetadata(metadata?: BatchMetadataInit): [string, string][] {
  if (!metadata) return [];
  return [
    [METADATA_KEY, toBinary(BatchMetadataSchema, create(BatchMetadataSchema, metadata)).toBase64()],
  ];
}

/** Returns a batch that has `metadata`, no rows and no columns. */
export function encodeMetadataBatch(metadata: BatchMetadataInit): Uint8Array<ArrayBuffer> {
  return writeMessage(
    MessageHeader.RecordBatch,
    (builder) => {
      RecordBatch.startRecordBatch(builder);
      return RecordBatch.endRecordBatch(builder);
    },
    [],
    encodeBatchMetadata(metadata),
  );
}

/** Reads the row count from the header of a RecordBatch message, without checking the body. */
export function readRowCount(message: Uint8Array): number {
  const header = readHeader(readMessage(message), MessageHeader.RecordBatch, new RecordBatch());
  return Number(header.length());
}
