import { crc32 } from 'node:zlib';
import { createProtocolError } from '../../common/index.ts';
import {
  type Init,
  type PayloadChunk,
  UDFWorkerDataFormat,
  type UdfPayload,
} from '../../generated/spark/udf_worker_pb.ts';
import { MAX_PAYLOAD_BYTES, MAX_PAYLOAD_CHUNKS } from './limits.ts';

const PROTOCOL_VERSION = 1;

/** Validates an Init and joins its payload's chunks. Invalid input throws a protocol error. */
export class InitAssembler {
  isComplete: boolean;
  readonly #init: Init;
  readonly #udf: UdfPayload;
  /** The inline bytes, followed by each chunk. */
  readonly #chunks: Uint8Array[];
  #byteCount: number;

  constructor(init: Init) {
    this.#init = init;
    this.#udf = checkInit(init);
    this.#chunks = [this.#udf.payload];
    this.#byteCount = this.#udf.payload.length;
    this.isComplete = !init.isChunkingPayload;
  }

  addChunk({ data, last }: PayloadChunk): void {
    if (data.length === 0) throw createProtocolError('A PayloadChunk is empty.');
    if (this.#chunks.length > MAX_PAYLOAD_CHUNKS) {
      throw createProtocolError(`The payload exceeds the limit of ${MAX_PAYLOAD_CHUNKS} chunks.`);
    }
    checkPayloadSize((this.#byteCount += data.length));
    this.#chunks.push(data);
    this.isComplete = last ?? false;
  }

  /** Returns the Init with the complete payload, after checking its declared size and CRC. */
  assemble(): Init {
    const { payloadSize, payloadCrc32 } = this.#udf;
    if (payloadSize !== undefined && payloadSize !== BigInt(this.#byteCount)) {
      throw createProtocolError(
        `The payload has ${this.#byteCount} bytes, but Init declares ${payloadSize}.`,
      );
    }
    const payload = this.#chunks.length === 1 ? this.#chunks[0]! : Buffer.concat(this.#chunks);
    if (payloadCrc32 !== undefined && payloadCrc32 !== crc32(payload)) {
      throw createProtocolError(
        `The payload's CRC is ${crc32(payload)}, but Init declares ${payloadCrc32}.`,
      );
    }
    return { ...this.#init, udf: { ...this.#udf, payload } };
  }
}

function checkInit({ protocolVersion = PROTOCOL_VERSION, dataFormat, udf }: Init): UdfPayload {
  if (protocolVersion !== PROTOCOL_VERSION) {
    throw createProtocolError(
      `Unsupported protocol version ${protocolVersion}: expected ${PROTOCOL_VERSION}.`,
    );
  }
  if (dataFormat !== UDFWorkerDataFormat.ARROW) {
    throw createProtocolError(`Unsupported data format ${dataFormat}: expected ARROW.`);
  }
  if (!udf) throw createProtocolError('Init has no udf.');
  checkPayloadSize(udf.payloadSize ?? 0);
  return udf;
}

function checkPayloadSize(byteCount: number | bigint): void {
  if (byteCount <= MAX_PAYLOAD_BYTES) return;
  throw createProtocolError(
    `A payload of ${byteCount} bytes exceeds the limit of ${MAX_PAYLOAD_BYTES}.`,
  );
}
