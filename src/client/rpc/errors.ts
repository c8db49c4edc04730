import { fromBinary } from '@bufbuild/protobuf';
import { anyUnpack } from '@bufbuild/protobuf/wkt';
import { type ServiceError, status } from '@grpc/grpc-js';
import { ErrorInfoSchema, StatusSchema } from '../../generated/google/rpc_pb.ts';
import type { FetchErrorDetailsResponse_Error as ServerError } from '../../generated/spark/connect_pb.ts';
import { methods, type Transport } from './transport.ts';
import { SparkError } from '../errors.ts';

export function isServiceError(error: unknown): error is ServiceError {
  return error instanceof Error && 'metadata' in error && 'details' in error;
}

/** Returns true if `error` is a network failure and not an error response from the server. */
export function isConnectionLoss(error: unknown): boolean {
  if (!isServiceError(error)) return false;
  if (error.code === status.UNAVAILABLE || error.code === status.CANCELLED) return true;
  if (error.code !== status.INTERNAL) return false;
  return error.details.startsWith('Received RST_STREAM');
}

/** Returns true if Spark ended a call because another one, such as a heartbeat, has attached. */
export function isDetached(error: unknown): boolean {
  return isServiceError(error) && error.details.startsWith('[INVALID_CURSOR.DISCONNECTED]');
}

/** Converts a gRPC `error` to a SparkError, and returns any other error unchanged. */
export async function toSparkError(error: unknown, transport: Transport): Promise<unknown> {
  if (!isServiceError(error)) return error;
  const info = parseErrorInfo(error);
  if (!info) return createTransportError(error, transport.target);
  // The gRPC status has a truncated message and no causes.
  const chain = info.errorId ? await fetchCauseChain(info.errorId, transport) : [];
  if (chain.length > 0) return createErrorFromChain(chain);
  const { errorClass, sqlState, messageParameters = '{}' } = info;
  const parameters = JSON.parse(messageParameters);
  const message = stripJvmStack(error.details) || JSON.parse(info.classes ?? '[]')[0];
  return new SparkError(message, { errorClass, sqlState, parameters });
}

function parseErrorInfo(error: ServiceError): Partial<Record<string, string>> | undefined {
  const [bytes] = error.metadata.get('grpc-status-details-bin');
  if (!(bytes instanceof Uint8Array)) return undefined;
  const { details } = fromBinary(StatusSchema, bytes);
  return details.map((detail) => anyUnpack(detail, ErrorInfoSchema)).find(Boolean)?.metadata;
}

function createTransportError(cause: ServiceError, target: string): SparkError {
  const details = cause.details.replace(/\.? Resolution note: *$/, '').trim();
  const reason = /Last error: (?:Error: )?(.+)/s.exec(details)?.[1] ?? details;
  if (cause.code === status.UNAUTHENTICATED) {
    return new SparkError(`Spark at ${target} requires a valid token: ${reason}`);
  }
  if (isConnectionLoss(cause)) return new SparkError(`Cannot reach Spark at ${target}: ${reason}`);
  return new SparkError(`A call to Spark at ${target} failed (${status[cause.code]}): ${reason}`);
}

async function fetchCauseChain(errorId: string, transport: Transport): Promise<ServerError[]> {
  const response = await transport
    .call(methods.fetchErrorDetails, { errorId })
    .catch(() => undefined);
  const chain = new Set<ServerError>();
  let serverError = response?.errors[response.rootErrorIdx ?? -1];
  for (
    ;
    serverError && !chain.has(serverError);
    serverError = response!.errors[serverError.causeIdx ?? -1]
  )
    chain.add(serverError);
  return [...chain];
}

function createErrorFromChain([first, ...causes]: ServerError[]): SparkError {
  const { message, sparkThrowable, errorTypeHierarchy } = first!;
  const cause = causes.length > 0 ? createErrorFromChain(causes) : undefined;
  // These wrapper exceptions add only a stage id and a task id.
  if (cause && /^(Job aborted due to stage|Exception thrown in awaitResult)/.test(message)) {
    return cause;
  }
  return new SparkError(stripJvmStack(message) || (errorTypeHierarchy[0] ?? ''), {
    errorClass: sparkThrowable?.errorClass,
    sqlState: sparkThrowable?.sqlState,
    parameters: sparkThrowable?.messageParameters,
    cause,
  });
}

function stripJvmStack(message: string): string {
  // Spark cannot return the cause chain if a cause has no message. The cause's text is then
  // available only inside the wrapper's message.
  const cause = message.replace(/^Job aborted due to stage failure: .*? executor [^)]+\): /, '');
  return cause.replace(/\n\t(at |\.\.\. \d+ more).*/g, '').trim();
}
