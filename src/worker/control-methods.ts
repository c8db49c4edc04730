// The methods of a ControlRequest, which stream.proto lists. To add a method, add an entry here.
// The server process loads this file too, so an entry imports heavy code only when it runs.
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { ModuleDescriptionSchema } from '../generated/tsudf/module_pb.ts';
import {
  CompileArgumentsSchema,
  type ControlRequest,
  ServedModuleListSchema,
} from '../generated/tsudf/stream_pb.ts';
import type { ProcessConfig } from './config/settings.ts';
import type { RequestContext } from './thread/run-request.ts';

/** `run` returns `InitResult.control_result`. */
export type ControlMethod =
  /** Runs no user code, so the server process responds without a thread. */
  | { runsIn: 'process'; run(config: ProcessConfig): Uint8Array }
  /**
   * Runs in one of the session's threads, which has received the blob `moduleHash`. Its output is
   * logged, its errors are redacted, and the stall timeout and Cancel apply as they do to a call.
   */
  | {
      runsIn: 'thread';
      run(request: ControlRequest, context: RequestContext): Promise<Uint8Array>;
    };

export const CONTROL_METHODS: ReadonlyMap<string, ControlMethod> = new Map(
  Object.entries<ControlMethod>({
    compile: {
      runsIn: 'thread',
      run(request, { getBlob, compile }) {
        const { sourceName, inlineSignature } = fromBinary(
          CompileArgumentsSchema,
          request.arguments,
        );
        return compile(getBlob(request.moduleHash), { sourceName, inlineSignature });
      },
    },
    resolve: {
      runsIn: 'thread',
      async run(control, { request, host, getBlob }) {
        const { runResolveRequest } = await import('../runtime/index.ts');
        return runResolveRequest(control, { ...request, getBlob }, host.signal);
      },
    },
    listServed: {
      runsIn: 'process',
      run({ servedModules }) {
        const modules = servedModules.map(({ hash, description }) => ({
          hash,
          description: fromBinary(ModuleDescriptionSchema, description),
        }));
        return toBinary(ServedModuleListSchema, create(ServedModuleListSchema, { modules }));
      },
    },
  }),
);
