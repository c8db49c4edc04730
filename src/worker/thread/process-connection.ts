import type { MessagePort } from 'node:worker_threads';
import type { CompileOptions } from '../../bundler/index.ts';
import { TsudfError } from '../../common/index.ts';
import { StreamPort } from '../ipc/stream-port.ts';
import type { MessageFromThread, MessageToThread } from '../ipc/thread-messages.ts';

/** A thread's connection to its server process for one stream. `ThreadStream` is the other end. */
export class ProcessConnection {
  readonly port: StreamPort<MessageToThread, MessageFromThread>;
  readonly #controller = new AbortController();
  readonly #transpiled = Promise.withResolvers<string>();

  constructor(port: MessagePort) {
    this.port = new StreamPort(port, (message) => {
      switch (message.type) {
        case 'ping':
          return this.port.post({ type: 'pong' });
        case 'cancel':
          return this.#cancel();
        case 'transpiled':
          return this.#transpiled.resolve(message.code);
        case 'transpileFailed':
          return this.#transpiled.reject(TsudfError.fromData(message.error));
      }
    });
    // The first pong tells the server process that this thread has started the stream.
    this.port.post({ type: 'pong' });
  }

  /** Aborts when the stream is cancelled. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Transpiles `source` with the esbuild that the threads share. Call it at most once. */
  transpile(source: Uint8Array, options: CompileOptions): Promise<string> {
    this.port.post({ type: 'transpile', source, options });
    return this.#transpiled.promise;
  }

  /** Ends the stream. If `isReusable` is false, the server process shuts this thread down. */
  close(error: TsudfError | undefined, isReusable: boolean): void {
    if (this.port.isClosed) return;
    this.port.post({ type: 'done', error: error?.toData(), isReusable });
    this.port.close();
    if (!isReusable) this.#cancel();
  }

  #cancel(): void {
    this.#controller.abort();
    this.port.cancel();
    this.port.endReceiving(this.signal.reason);
  }
}
