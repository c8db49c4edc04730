import type { ThreadHandle } from './thread-handle.ts';

/**
 * Evaluates `expression` in `thread`, even during an infinite loop or a backtracking regex: the
 * inspector interrupts the thread and runs the expression on top of its stack. Returns `undefined`
 * after `timeoutMs`, which happens if the thread is blocked in a native call.
 */
export async function evaluateInThread(
  thread: ThreadHandle,
  expression: string,
  timeoutMs: number,
): Promise<unknown> {
  const { Session } = await import('node:inspector');
  const session = new Session();
  const result = Promise.withResolvers<unknown>();
  const timer = setTimeout(result.resolve, timeoutMs);
  const message = JSON.stringify({ id: 1, method: 'Runtime.evaluate', params: { expression } });
  session.connect();
  session.on('NodeWorker.attachedToWorker', ({ params: { sessionId, workerInfo } }) => {
    // The inspector has its own worker IDs, and only the title contains the thread ID.
    if (!workerInfo.title.startsWith(`[worker ${thread.id}]`)) return;
    session.post('NodeWorker.sendMessageToWorker', { sessionId, message });
  });
  session.on('NodeWorker.receivedMessageFromWorker', ({ params }) => {
    const response = JSON.parse(params.message) as {
      id?: 1;
      result?: { result: { value: unknown } };
    };
    if (response.id) result.resolve(response.result?.result.value);
  });
  session.post('NodeWorker.enable', { waitForDebuggerOnStart: false });
  try {
    return await result.promise;
  } finally {
    clearTimeout(timer);
    session.disconnect();
  }
}
