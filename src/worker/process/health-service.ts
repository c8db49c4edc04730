import { once } from 'node:events';
import { create, toBinary } from '@bufbuild/protobuf';
import {
  Health,
  HealthCheckRequestSchema,
  HealthCheckResponse_ServingStatus as ServingStatus,
  HealthCheckResponseSchema,
} from '../../generated/grpc/health_pb.ts';
import { UdfWorker } from '../../generated/spark/udf_worker_pb.ts';
import {
  type GrpcCallContext,
  type GrpcMethod,
  GrpcStatusError,
  readUnaryRequest,
} from './grpc-server.ts';

/** Returns gRPC's standard health service. It needs no token, because probes have none. */
export function createHealthMethods(draining: AbortSignal): GrpcMethod[] {
  const encodeCurrentStatus = (): Uint8Array =>
    encodeStatus(draining.aborted ? ServingStatus.NOT_SERVING : ServingStatus.SERVING);
  return [
    {
      descriptor: Health.method.check,
      allowsAnonymous: true,
      async *handle(requests, context) {
        if (await isKnownService(requests, context)) yield encodeCurrentStatus();
        else throw new GrpcStatusError('NOT_FOUND', 'Unknown service.');
      },
    },
    {
      descriptor: Health.method.watch,
      allowsAnonymous: true,
      async *handle(requests, context) {
        const isKnown = await isKnownService(requests, context);
        yield isKnown ? encodeCurrentStatus() : encodeStatus(ServingStatus.SERVICE_UNKNOWN);
        if (draining.aborted) return;
        await once(draining, 'abort', { signal: context.signal });
        if (isKnown) yield encodeCurrentStatus();
      },
    },
  ];
}

/** The request of a caller without the token is not read. It gets the status of the whole server. */
async function isKnownService(
  requests: AsyncIterable<Uint8Array>,
  context: GrpcCallContext,
): Promise<boolean> {
  if (!context.isAuthorized) return true;
  const { service } = await readUnaryRequest(HealthCheckRequestSchema, requests);
  return service === '' || service === UdfWorker.typeName;
}

function encodeStatus(status: ServingStatus): Uint8Array {
  return toBinary(HealthCheckResponseSchema, create(HealthCheckResponseSchema, { status }));
}
