/** Spark's limit on a batch, plus the protobuf envelope. */
export const MAX_MESSAGE_BYTES = 128 * 2 ** 20 + 1024;
export const MAX_PAYLOAD_BYTES = 256 * 2 ** 20;
export const MAX_PAYLOAD_CHUNKS = 65_536;
