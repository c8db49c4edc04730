// Arrow's IPC stream format, which Spark Connect uses for rows: a schema, and then batches.
import type { FieldSpec } from '../sdk/types/index.ts';
import { asBuffer } from './column.ts';
import { type Batch, decodeBatch } from './decode-batch.ts';
import { type BatchInit, encodeBatch } from './encode-batch.ts';
import { END_OF_STREAM, readMessage } from './message.ts';
import { decodeSchema, encodeSchema } from './schema.ts';

export function decodeStream(stream: Uint8Array): { fields: FieldSpec[]; batches: Batch[] } {
  const fields = decodeSchema(stream);
  const batches: Batch[] = [];
  let rest = stream.subarray(readMessage(stream).byteLength);
  while (rest.length > 0 && !asBuffer(rest).equals(END_OF_STREAM)) {
    const { byteLength } = readMessage(rest);
    batches.push(decodeBatch(rest.subarray(0, byteLength), fields));
    rest = rest.subarray(byteLength);
  }
  return { fields, batches };
}

export function encodeStream(fields: readonly FieldSpec[], batches: BatchInit[]): Uint8Array {
  return Buffer.concat([encodeSchema(fields), ...batches.map(encodeBatch), END_OF_STREAM]);
}
