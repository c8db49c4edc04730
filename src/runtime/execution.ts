// Opens an execution (loads the modules, plans the stages, runs each `setup`), and runs it.
import { addAbortListener } from 'node:events';
import { encodeEmptyBatch } from '../arrow/index.ts';
import { TsudfError } from '../common/index.ts';
import { loadArrowIfNeeded } from '../converters/index.ts';
import type { CallList } from '../generated/tsudf/stream_pb.ts';
import {
  acquireRun,
  disposeModuleSetups,
  disposeStaleSetups,
  findFunction,
  type Functions,
  loadModule,
} from '../modules/index.ts';
import type { SetupContext } from '../sdk/functions/index.ts';
import {
  createBaseProtocolCallList,
  findBaseProtocolFunction,
  getOnlyFunctionName,
} from './base-protocol.ts';
import { BatchCodec } from './batch-codec.ts';
import { decodeConstants } from './calls/constants.ts';
import { CallContext, type StreamContext } from './context/call-context.ts';
import { ExecutionMonitor } from './context/monitor.ts';
import { createTask } from './context/task.ts';
import { Throttle } from './context/throttle.ts';
import type { BaseProtocolCall, Execution, ExecutionHost, ExecutionRequest } from './contract.ts';
import { getKindHandler } from './operators/index.ts';
import type { Call, Stage } from './operators/operator.ts';
import { planStage } from './plan.ts';
import { restoreCodecs } from './resolve-types.ts';
import { StageMultiplexer } from './stage-multiplexer.ts';

/** A host that never calls `run` must abort its signal, to release the setups. */
export async function openExecution(
  request: ExecutionRequest,
  host: ExecutionHost,
): Promise<Execution> {
  return new StreamExecution(request, host).open();
}

class StreamExecution {
  readonly #request: ExecutionRequest;
  readonly #stream: StreamContext;
  readonly #stages: Stage[] = [];
  /** Keeps the calls' setups from being disposed of while the execution uses them. */
  readonly #setupLeases = new DisposableStack();
  #callCount = 0;

  constructor(request: ExecutionRequest, host: ExecutionHost) {
    const monitor = new ExecutionMonitor(host);
    const { signal } = monitor;
    const task = createTask(request, signal);
    this.#request = request;
    this.#stream = {
      monitor,
      task,
      observer: host.observer,
      throttle: new Throttle(signal),
      hidesValues: request.hidesValues,
    };
    addAbortListener(signal, () => this.#setupLeases.dispose());
  }

  async open(): Promise<Execution> {
    const { calls } = this.#request;
    const stages = this.#stages;
    try {
      if ('stages' in calls)
        for (const list of calls.stages) stages.push(await this.#loadStage(list));
      else stages.push(await this.#loadBaseProtocolStage(calls));
      const allCalls = stages.flatMap((stage) => stage.calls);
      await loadArrowIfNeeded(allCalls.flatMap(({ spec }) => spec.args));
      await this.#setUpCalls(allCalls);
      return {
        encodeEmptyBatch: () => encodeEmptyBatch(stages[0]!.outputFields),
        run: (input) => this.#run(input),
      };
    } catch (error) {
      throw this.#stopWithError(error);
    }
  }

  async *#run(input: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    const { calls } = this.#request;
    const { monitor, observer } = this.#stream;
    const runStage = (
      index: number,
      messages: AsyncIterable<Uint8Array>,
    ): AsyncIterable<Uint8Array> => {
      const stage = this.#stages[index]!;
      const codec = new BatchCodec(this.#stream, stage, index);
      return codec.encode(stage.operator.run(stage, codec.decode(messages)), 'stages' in calls);
    };
    try {
      const options = { stageCount: this.#stages.length, runStage, redact: observer.redact };
      yield* 'stages' in calls && calls.recoverable
        ? new StageMultiplexer(options).run(input)
        : runStage(0, input);
    } catch (error) {
      throw this.#stopWithError(error);
    } finally {
      monitor.stop('The task has ended.');
    }
  }

  /** Stops the execution, and returns the error to report. */
  #stopWithError(error: unknown): unknown {
    const { monitor, observer } = this.#stream;
    if (monitor.isStopped) return monitor.signal.reason;
    monitor.stop('The task has failed.');
    return TsudfError.from(error).redact(observer.redact);
  }

  async #loadStage(list: CallList): Promise<Stage> {
    const contexts = list.calls.map((call) => this.#createContext(call.sqlName || call.exportName));
    for (const [i, { moduleHash, exportName, resolvedTypes }] of list.calls.entries()) {
      const context = contexts[i]!;
      context.definition = findFunction(await this.#loadModule(context, moduleHash), exportName);
      if (!resolvedTypes) continue;
      await context
        .runUserCode(() => restoreCodecs(context.definition!, resolvedTypes))
        .catch((error: unknown) => Promise.reject(context.recordFailure(error)));
    }
    return planStage(list, contexts);
  }

  async #loadBaseProtocolStage({ moduleHash, name }: BaseProtocolCall): Promise<Stage> {
    name ||= getOnlyFunctionName(await this.#request.getBlob(moduleHash));
    const context = this.#createContext(name);
    context.definition = findBaseProtocolFunction(
      await this.#loadModule(context, moduleHash),
      name,
    );
    return planStage(createBaseProtocolCallList(name, context.definition, this.#request), [
      context,
    ]);
  }

  #createContext(sqlName: string): CallContext {
    return new CallContext(this.#stream, this.#callCount++, sqlName);
  }

  async #loadModule(context: CallContext, hash: string): Promise<Functions> {
    try {
      return await context.runModuleCode(() => loadModule(hash, () => this.#request.getBlob(hash)));
    } catch (error) {
      throw error instanceof TsudfError ? context.recordFailure(error) : error;
    }
  }

  async #setUpCalls(calls: readonly Call[]): Promise<void> {
    const { secrets = {}, timeZone, replacedModules = [] } = this.#request;
    const sessionSettings = [Object.entries(secrets).sort(), timeZone];
    const setups = calls.map(({ context, definition, request }) => ({
      // The calls of a polymorphic function share a setup, unless their constants' types differ.
      definition: context.definition!,
      key: JSON.stringify([
        request.constantsHash,
        definition.constants.map(({ type }) => type),
        sessionSettings,
      ]),
      runMethods: getKindHandler(definition).runMethods,
    }));
    await calls[0]!.context.runUserCode(async () => {
      await disposeModuleSetups(replacedModules, setups);
      await disposeStaleSetups(setups);
    });
    for (const [i, call] of calls.entries()) {
      const { context } = call;
      this.#stream.monitor.throwIfStopped();
      try {
        call.run = await context.runUserCode(() =>
          acquireRun(setups[i]!, () => this.#loadConstants(call), this.#setupLeases),
        );
      } catch (error) {
        throw context.recordFailure(error, `The setup of ${context.sqlName}`);
      }
    }
  }

  async #loadConstants({ context, definition, request }: Call): Promise<SetupContext['constants']> {
    const { constantsHash } = request;
    const blob = constantsHash ? await this.#request.getBlob(constantsHash) : undefined;
    return context.runConversion(() => decodeConstants(definition.constants, blob));
  }
}
