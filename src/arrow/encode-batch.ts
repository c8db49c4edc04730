import { Buffer as BufferRegion } from 'apache-arrow/fb/buffer';
import { FieldNode } from 'apache-arrow/fb/field-node';
import { MessageHeader } from 'apache-arrow/fb/message-header';
import { RecordBatch } from 'apache-arrow/fb/record-batch';
import type { Builder } from 'flatbuffers';
import type { FieldSpec } from '../sdk/types/index.ts';
import { type BatchMetadataInit, encodeBatchMetadata } from './batch-metadata.ts';
import { type Column, createEmptyColumn, getLayout, viewAs } from './column.ts';
import { alignTo8, writeMessage } from './message.ts';
import { expandDictionary } from './take.ts';

export interface BatchInit {
  length: number;
  columns: readonly Column[];
  metadata?: BatchMetadataInit;
}

/** Returns one framed RecordBatch message in a separate ArrayBuffer. */
export function encodeBatch({ length, columns, metadata }: BatchInit): Uint8Array<ArrayBuffer> {
  const nodes = columns.map(expandDictionary).flatMap(flattenColumn);
  const buffers = nodes.flatMap(getBuffers);
  return writeMessage(
    MessageHeader.RecordBatch,
    (builder) => buildHeader(builder, length, nodes, buffers),
    buffers,
    encodeBatchMetadata(metadata),
  );
}

/** Returns a batch that has a column for each of `fields`, and no rows. */
export function encodeEmptyBatch(
  fields: readonly FieldSpec[],
  metadata?: BatchMetadataInit,
): Uint8Array<ArrayBuffer> {
  return encodeBatch({
    length: 0,
    columns: fields.map(({ type }) => createEmptyColumn(type)),
    metadata,
  });
}

function flattenColumn(column: Column): Column[] {
  return [column, ...column.children.flatMap(flattenColumn)];
}

function getBuffers({ type, validity, offsets, data }: Column): Uint8Array[] {
  const { storage } = getLayout(type);
  if (storage === 'none') return [];
  if (storage === 'struct') return [validity];
  if (storage === 'bits' || storage === 'fixed') return [validity, data];
  const offsetBytes = viewAs(Uint8Array, type.layout === 'large' ? widenOffsets(offsets) : offsets);
  return storage === 'list' ? [validity, offsetBytes] : [validity, offsetBytes, data];
}

function widenOffsets(offsets: Int32Array): Int32Array {
  const words = new Int32Array(offsets.length * 2);
  for (let i = 0; i < offsets.length; i++) words[2 * i] = offsets[i]!;
  return words;
}

// Flatbuffer vectors are built from the last element to the first.
function buildHeader(
  builder: Builder,
  rowCount: number,
  nodes: Column[],
  buffers: Uint8Array[],
): number {
  RecordBatch.startNodesVector(builder, nodes.length);
  for (const { length, nullCount } of nodes.toReversed()) {
    FieldNode.createFieldNode(builder, BigInt(length), BigInt(nullCount));
  }
  const nodeVector = builder.endVector();

  RecordBatch.startBuffersVector(builder, buffers.length);
  let offset = buffers.reduce((sum, buffer) => sum + alignTo8(buffer.length), 0);
  for (const { length } of buffers.toReversed()) {
    BufferRegion.createBuffer(builder, BigInt((offset -= alignTo8(length))), BigInt(length));
  }
  const bufferVector = builder.endVector();

  RecordBatch.startRecordBatch(builder);
  RecordBatch.addLength(builder, BigInt(rowCount));
  RecordBatch.addNodes(builder, nodeVector);
  RecordBatch.addBuffers(builder, bufferVector);
  return RecordBatch.endRecordBatch(builder);
}
