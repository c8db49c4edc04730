import { execFileSync, spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { globSync, mkdirSync, mkdtempDisposableSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

export const ROOT = join(import.meta.dirname, '..', '..');
export const CLI = join(ROOT, 'dist', 'cli.js');

export interface RunOptions extends SpawnOptions {
  input?: string | Uint8Array;
}

/** Starts a command. `output` accumulates its output, and `options.env` extends `process.env`. */
export function startCommand(
  command: string,
  args: string[],
  { input, ...options }: RunOptions = {},
) {
  const env = { ...process.env, SPARK_REMOTE: undefined, ...options.env };
  const child = spawn(command, args, { ...options, env, stdio: 'pipe' });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  // A command may exit without reading its input.
  if (input !== undefined) child.stdin.on('error', () => {}).end(input);
  const exited = once(child, 'close').then(([code, signal]) => ({ code, signal, ...output }));
  return { child, output, exited, [Symbol.dispose]: () => void child.kill() };
}

/** Runs a command, and returns its exit code and output. A non-zero code does not throw. */
export function runCommand(command: string, args: string[], options: RunOptions = {}) {
  return startCommand(command, args, { input: '', ...options }).exited;
}

/** Runs a command, and returns its stdout. A non-zero exit code throws, with all output. */
export async function runOrThrow(command: string, args: string[], options?: RunOptions) {
  const { code, stdout, stderr } = await runCommand(command, args, options);
  if (code === 0) return stdout;
  throw new Error(`${command} ${args.join(' ')} exited with ${code}:\n${stdout}\n${stderr}`);
}

/** Runs the CLI in dist/. */
export function runTsudf(args: string[], options?: RunOptions) {
  return runCommand(process.execPath, [CLI, ...args], options);
}

export function startTsudf(args: string[], options?: RunOptions) {
  return startCommand(process.execPath, [CLI, ...args], options);
}

/** Creates a temporary directory with `files`, for `using`. Its path contains a space. */
export function createDirectoryWith(files: Record<string, string | Uint8Array> = {}) {
  const directory = mkdtempDisposableSync(join(tmpdir(), 'tsudf test-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory.path, name)), { recursive: true });
    writeFileSync(join(directory.path, name), content);
  }
  return directory;
}

export function listChildProcessIds(parentId: number): number[] {
  return execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => line.trim().split(/ +/))
    .filter(([, ppid, state]) => Number(ppid) === parentId && !state!.startsWith('Z'))
    .map(([pid]) => Number(pid));
}

/** Returns false for a zombie process too. */
export function isRunning(pid: number): boolean {
  try {
    return !execFileSync('ps', ['-o', 'stat=', '-p', `${pid}`], { encoding: 'utf8' }).includes('Z');
  } catch {
    return false;
  }
}

/** Fills `directory` with links to every program on the PATH except node, and returns it. */
export function createPathWithoutNode(directory: string) {
  const programs = process.env.PATH.split(delimiter).flatMap((cwd) =>
    globSync('*', { cwd }).map((name) => [name, join(cwd, name)]),
  );
  mkdirSync(directory, { recursive: true });
  for (const [name, path] of new Map(programs.reverse())) {
    if (name !== 'node') symlinkSync(path, join(directory, name));
  }
  return directory;
}
