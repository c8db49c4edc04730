// The entry point of a server process.
import type { Socket } from 'node:net';
import { setFlagsFromString } from 'node:v8';
import {
  CONNECTION_MESSAGE,
  createRpcChannel,
  type ProcessApi,
  type SupervisorApi,
} from '../ipc/supervisor-rpc.ts';
import { waitForDebugger } from './debugger.ts';
import { ThreadHandle } from './thread-handle.ts';

/** How long the process may clean up after its supervisor has died. */
const ORPHAN_TIMEOUT_MS = 2000;

// The size on this process's command line would override each thread's `resourceLimits`.
setFlagsFromString('--max-semi-space-size=0');
await waitForDebugger();
// The first thread starts while gRPC loads.
const firstThread = new ThreadHandle();
const { killProcess, ServerProcess } = await import('./server-process.ts');
if (!process.connected) killProcess();

const supervisor = createRpcChannel<SupervisorApi>(process, {
  drain: (cancel) => server.drain(cancel),
  exit: () => server.exit(),
  setTls: (tls) => server.setTls(tls),
  replaceModules: (bindings) => server.replaceModules(bindings),
  shutDownIdleThreads: () => server.shutDownIdleThreads(),
  reclaimMemory: (excessBytes) => server.reclaimMemory(excessBytes),
  buildServedModules: (paths) => server.buildServedModules(paths),
} satisfies ProcessApi);
const server: InstanceType<typeof ServerProcess> = new ServerProcess(
  await supervisor.getConfig(),
  supervisor,
  firstThread,
);

process.on('message', (message, socket) => {
  if (message === CONNECTION_MESSAGE && socket) server.acceptConnection(socket as Socket);
});
process.on('disconnect', () => {
  void server.drain(true);
  server.exit();
  setTimeout(killProcess, ORPHAN_TIMEOUT_MS);
});
// A terminal sends SIGINT to the whole process group, and the supervisor directs the shutdown.
process.on('SIGINT', () => {});
process.on('SIGTERM', () => server.requestReplacement('Received SIGTERM.'));
await supervisor.reportReady();
