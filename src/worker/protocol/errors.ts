import type { MessageInitShape } from '@bufbuild/protobuf';
import type { TsudfError } from '../../common/index.ts';
import type { ExecutionErrorSchema } from '../../generated/spark/udf_worker_pb.ts';

/** The abort reason of a stream whose client has sent Cancel or has disconnected. */
export const CANCELLED: unique symbol = Symbol('cancelled');

const MAX_TEXT_CHARS = 64 * 1024;

export type WireError = MessageInitShape<typeof ExecutionErrorSchema>;

/** Each kind's protobuf message keeps only the fields that it has. */
export function toWireError({ kind, message, traceback, errorClass }: TsudfError): WireError {
  const value = {
    message: truncate(message),
    traceback: traceback && truncate(traceback),
    errorClass: errorClass && truncate(errorClass),
  };
  return { kind: { case: kind, value } };
}

function truncate(text: string): string {
  return text.slice(0, MAX_TEXT_CHARS).toWellFormed();
}
