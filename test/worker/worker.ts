// Runs the built worker as a real process.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { listChildProcessIds } from '../support/process.ts';

export const WORKER_MAIN = join(import.meta.dirname, '../../dist/worker/main.js');

export interface Worker extends AsyncDisposable {
  process: ChildProcess;
  /** A gRPC target. */
  address: string;
  /** A private temporary directory, which contains the socket. */
  directory: string;
  log: Record<string, string>[];
  /** Returns the messages of `log`, one per line. */
  getLogText(): string;
  exited: Promise<number | null>;
  /** Returns the IDs of the server processes. */
  listProcessIds(): number[];
}

export interface WorkerOptions {
  env?: NodeJS.ProcessEnv;
  /** The program and its arguments before `serve`. */
  command?: string[];
  cwd?: string;
  uid?: number;
  gid?: number;
}

/** Replaces `{dir}` in `args` with `Worker.directory`. The default address is a socket there. */
export async function startWorker(args: string[] = [], options: WorkerOptions = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'tsudf-test-'));
  const hasAddress = args.includes('--listen') || args.includes('--connection');
  const [program, ...rest] = [
    ...(options.command ?? [process.execPath, WORKER_MAIN]),
    'serve',
    ...(hasAddress || options.env?.TSUDF_LISTEN ? [] : ['--listen', 'unix:{dir}/worker.sock']),
    ...args,
  ].map((arg) => arg.replace('{dir}', directory));
  const child = spawn(program!, rest, {
    ...options,
    env: { ...process.env, ...options.env },
  });
  const exited = once(child, 'close').then(([code]) => code as number | null);
  const log: Worker['log'] = [];
  const getLogText = () => log.map(({ msg }) => msg).join('\n');
  const address = await new Promise<string>((resolve, reject) => {
    createInterface(child.stderr).on('line', (line) => {
      const record = line.startsWith('{') ? JSON.parse(line) : { msg: line };
      log.push(record);
      if (record.address) resolve(record.address);
    });
    void exited.then((code) => {
      rmSync(directory, { recursive: true, force: true });
      reject(new Error(`Exit code ${code}: ${getLogText()}`));
    });
  });
  const worker: Worker = {
    process: child,
    address,
    directory,
    log,
    getLogText,
    exited,
    listProcessIds: () => listChildProcessIds(child.pid!),
    async [Symbol.asyncDispose]() {
      // The second signal interrupts running streams.
      child.kill('SIGTERM');
      child.kill('SIGINT');
      child.stdin.end();
      await exited;
    },
  };
  return worker;
}

/** Returns a port for a worker whose address must be known before it starts. */
export async function findFreePort(): Promise<number> {
  await using server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  return (server.address() as AddressInfo).port;
}
