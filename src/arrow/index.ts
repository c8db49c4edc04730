// Arrow's IPC format. The server process loads this directory, so it converts no values, and takes
// only the flatbuffer classes from apache-arrow: the whole library needs 0.1 s to load.
export {
  type BatchMetadataInit,
  encodeMetadataBatch,
  readBatchMetadata,
  readRowCount,
} from './batch-metadata.ts';
export {
  type ArrayView,
  asBuffer,
  type Column,
  createColumn,
  getBit,
  getLayout,
  isNull,
  NO_BYTES,
  packBits,
  releaseBuffer,
  releaseColumn,
  viewAs,
} from './column.ts';
export { type Batch, decodeBatch } from './decode-batch.ts';
export { type BatchInit, encodeBatch, encodeEmptyBatch } from './encode-batch.ts';
export { type ArrowField, fromArrowField } from './field.ts';
export { hashValue } from './hash.ts';
export { ArrowError } from './message.ts';
export { decodeSchema, encodeSchema } from './schema.ts';
export { decodeStream, encodeStream } from './stream.ts';
export { sliceRows, takeRows } from './take.ts';
