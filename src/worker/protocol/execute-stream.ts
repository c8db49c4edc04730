// The responses of an Execute stream, as a function of its requests. It knows no socket or thread.
import { addAbortListener } from 'node:events';
import { create, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { TsudfError } from '../../common/index.ts';
import {
  DataResponseSchema,
  type ExecutionMetricsSchema,
  type Init,
  type UdfControlResponseSchema,
  UdfResponseSchema,
} from '../../generated/spark/udf_worker_pb.ts';
import { publishMetric, type StreamOutcome } from '../metrics/events.ts';
import { CANCELLED, toWireError, type WireError } from './errors.ts';
import { type DataChannel, RequestReader } from './request-reader.ts';

export interface OpenedStream {
  /** `InitResponse.data`. It is also sent beside `error`. */
  initData?: Uint8Array;
  error?: TsudfError;
  /** Absent if the stream takes no batches. */
  channel?: DataChannel;
  /** Returns the metrics for the terminator. `hasFinished` is false after a cancel or an error. */
  getMetrics?(hasFinished: boolean): MessageInitShape<typeof ExecutionMetricsSchema>;
}

/**
 * `init` has the complete payload. `signal` aborts at the latest when the stream ends. The channel
 * then yields no more rows, and throws once its thread has cleaned up.
 */
export type OpenStream = (init: Init, signal: AbortSignal) => Promise<OpenedStream>;

/**
 * Yields the serialized responses to `requests`, and never throws. Abort `interrupt` with
 * `CANCELLED` when the connection drops, or with a `TsudfError` to fail the stream.
 */
export async function* executeStream(
  requests: AsyncIterable<Uint8Array>,
  openStream: OpenStream,
  interrupt: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const startTime = performance.now();
  // The outcome is recorded before its response is sent, so a client's next scrape includes it.
  const recordOutcome = (outcome: StreamOutcome): void =>
    publishMetric({ type: 'streamEnded', outcome, durationMs: performance.now() - startTime });
  const reader = new RequestReader(requests);
  using _listener = addAbortListener(interrupt, () => reader.stop(interrupt.reason));
  let stream: OpenedStream | undefined;
  let hasSentInit = false;
  try {
    stream = await openStream(await reader.waitForInit(), reader.signal);
    if (stream.error) throw stream.error;
    reader.acceptData(stream.channel);
    hasSentInit = true;
    yield encodeControl({ case: 'init', value: { data: stream.initData } });
    for await (const batch of stream.channel?.receiveBatches() ?? []) yield encodeData(batch);
    await reader.waitForFinish();
    recordOutcome('finished');
    yield encodeControl({ case: 'finish', value: { executionMetrics: stream.getMetrics?.(true) } });
  } catch (thrown) {
    const reason: unknown = reader.signal.aborted ? reader.signal.reason : thrown;
    const executionMetrics = stream?.getMetrics?.(false);
    let laterError: WireError | undefined;
    if (reason === CANCELLED) recordOutcome('cancelled');
    else {
      const failure = TsudfError.from(reason);
      const error = toWireError(failure);
      recordOutcome(`${failure.kind}_error`);
      reader.discardData();
      yield hasSentInit
        ? encodeControl({ case: 'error', value: { error } })
        : encodeControl({ case: 'init', value: { error, data: stream?.initData } });
      laterError = await waitForCancel(reader, failure);
    }
    yield encodeControl({ case: 'cancel', value: { error: laterError, executionMetrics } });
  } finally {
    reader.stop(CANCELLED);
  }
}

/** Waits for the Cancel that must follow `sentError`. Returns any error that occurred meanwhile. */
async function waitForCancel(
  reader: RequestReader,
  sentError: TsudfError,
): Promise<WireError | undefined> {
  // A client that violates the protocol may never send that Cancel.
  if (sentError.kind !== 'protocol') await reader.stopped;
  const reason: unknown = reader.signal.reason;
  return reason instanceof TsudfError && reason !== sentError ? toWireError(reason) : undefined;
}

function encodeControl(
  control: NonNullable<MessageInitShape<typeof UdfControlResponseSchema>['control']>,
): Uint8Array {
  const response = { case: 'control', value: { control } } as const;
  return toBinary(UdfResponseSchema, create(UdfResponseSchema, { response }));
}

/** Writes the envelope directly, since `toBinary` would copy `batch` once per level of nesting. */
function encodeData(batch: Uint8Array): Uint8Array {
  const inner = encodeFieldHeader(DataResponseSchema.field.data.number, batch.length);
  const outer = encodeFieldHeader(UdfResponseSchema.field.data.number, inner.length + batch.length);
  return Buffer.concat([outer, inner, batch]);
}

function encodeFieldHeader(fieldNumber: number, byteCount: number): Uint8Array {
  return new BinaryWriter().tag(fieldNumber, WireType.LengthDelimited).uint32(byteCount).finish();
}
