// Node relays a thread's output through its parent, and loses it if the thread stalls or is killed.
// So every method that prints is replaced by one that immediately writes a log record.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { format, inspect } from 'node:util';
import type { FunctionLog } from './function-log.ts';
import { parsePinoLine, readPinoLevel } from './pino.ts';
import type { LogFields, LogLevel } from './records.ts';
import { getErrorFields, toLoggedError, summarizeThrown } from './thrown-values.ts';

export type LogWriter = Pick<FunctionLog, 'write'>;

/** Returns the log for the running code, or `undefined` if its output is not to be captured. */
type FindLog = () => LogWriter | undefined;

type Method = (...args: unknown[]) => unknown;
type OutputStreamName = 'stdout' | 'stderr';

const CONSOLE_LEVELS = {
  debug: 'DEBUG',
  trace: 'DEBUG',
  log: 'INFO',
  info: 'INFO',
  warn: 'WARNING',
  error: 'ERROR',
} as const;
const STREAM_LEVELS = { stdout: 'INFO', stderr: 'ERROR' } as const;
const STREAM_NAMES_BY_FD = new Map<unknown, OutputStreamName>([
  [1, 'stdout'],
  [2, 'stderr'],
]);
const DESCRIPTORS_BY_PATH = new Map<unknown, number>([
  ['/dev/stdout', 1],
  ['/dev/stderr', 2],
]);

export function captureOutput(findLog: FindLog): void {
  // The console's other methods print through these methods, or through the process's streams.
  for (const [method, level] of Object.entries(CONSOLE_LEVELS))
    captureConsole(method, level, findLog);
  // By default, `console.dir` ignores the methods that print Temporal values and decimals.
  replaceMethod(console, 'dir', (args, callOriginal) => {
    if (findLog()) args[1] = { customInspect: true, ...(args[1] as object) };
    return callOriginal();
  });
  for (const streamName of STREAM_NAMES_BY_FD.values()) captureStream(streamName, findLog);
  // pino.destination() writes to the file descriptor.
  for (const method of ['write', 'writeSync']) captureDescriptors(method, findLog);
  for (const method of ['writeFile', 'writeFileSync', 'writev', 'writevSync'])
    captureWholeWrites(method, findLog);
  syncBuiltinESMExports();
}

function captureConsole(method: string, level: LogLevel, findLog: FindLog): void {
  replaceMethod(console, method, (args, callOriginal) => {
    const log = findLog();
    if (!log) return callOriginal();
    const trace = method === 'trace' ? Object.assign(new Error(), { name: 'Trace' }) : undefined;
    return log.write(level, () => formatConsoleArguments(args, trace));
  });
}

function formatConsoleArguments(args: unknown[], trace: Error | undefined): LogFields {
  const error = args.find(Error.isError) ?? trace;
  const values = args.map((arg) => (error && arg === error ? summarizeThrown(arg) : arg));
  if (typeof values[0] === 'string') values[0] = replaceNumberSpecifiers(values[0], values);
  return {
    logger: 'console',
    message: format(...values),
    context: getErrorFields(error),
    error: error && toLoggedError(error),
  };
}

/** `%d` calls `valueOf`, which throws for a decimal or a Temporal value, so those get `%s`. */
function replaceNumberSpecifiers(template: string, args: readonly unknown[]): string {
  if (!template.includes('%d')) return template;
  let index = 0;
  return template.replace(/%[sdifjoOc%]/g, (specifier) => {
    if (specifier === '%%') return specifier;
    const value = args[++index];
    return specifier === '%d' && inspect.custom in Object(value) ? '%s' : specifier;
  });
}

// pino detects that `write` was replaced, and then uses it instead of the file descriptor.
function captureStream(streamName: OutputStreamName, findLog: FindLog): void {
  replaceMethod(process[streamName], 'write', (args, callOriginal) => {
    const log = findLog();
    if (!log) return callOriginal();
    writeOutput(log, streamName, args[0] as string | Uint8Array);
    scheduleCallback(args, null);
    return true;
  });
}

function captureDescriptors(method: string, findLog: FindLog): void {
  replaceMethod(fs, method, (args, callOriginal) => {
    const [fd, data, offset, length] = args as [unknown, string | Uint8Array, unknown, unknown];
    const streamName = STREAM_NAMES_BY_FD.get(fd);
    const log = streamName && findLog();
    if (!log) return callOriginal();
    const isSlice = typeof data !== 'string' && typeof offset === 'number';
    const chunk = isSlice
      ? data.subarray(offset, typeof length === 'number' ? offset + length : undefined)
      : data;
    writeOutput(log, streamName, chunk);
    scheduleCallback(args, null, Buffer.byteLength(chunk), data);
    return Buffer.byteLength(chunk);
  });
}

/** `writeFile` and `writev` can bypass `fs.write`, and `writeFile` also accepts a path. */
function captureWholeWrites(method: string, findLog: FindLog): void {
  replaceMethod(fs, method, (args, callOriginal) => {
    const [target, data] = args as [unknown, string | Uint8Array | Uint8Array[]];
    const streamName = STREAM_NAMES_BY_FD.get(DESCRIPTORS_BY_PATH.get(target) ?? target);
    const log = streamName && findLog();
    if (!log) return callOriginal();
    const chunk = Array.isArray(data) ? Buffer.concat(data) : data;
    writeOutput(log, streamName, chunk);
    scheduleCallback(args, null, Buffer.byteLength(chunk), data);
    return Buffer.byteLength(chunk);
  });
}

// A partial line is not buffered, since the rest of the line may never be written.
function writeOutput(
  log: LogWriter,
  streamName: OutputStreamName,
  chunk: string | Uint8Array,
): void {
  const text = (typeof chunk === 'string' ? chunk : Buffer.from(chunk).toString()).replace(
    /\r?\n$/,
    '',
  );
  if (text === '') return;
  for (const line of readPinoLevel(text) ? text.split('\n') : [text]) {
    const level = readPinoLevel(line);
    log.write(
      level ?? STREAM_LEVELS[streamName],
      () => (level && parsePinoLine(line)) ?? { logger: streamName, message: line },
    );
  }
}

function scheduleCallback(args: unknown[], ...results: unknown[]): void {
  const callback = args.at(-1);
  if (typeof callback === 'function') process.nextTick(callback, ...results);
}

// A proxy keeps the method's own properties, which `util.promisify` reads.
function replaceMethod(
  target: object,
  name: string,
  replacement: (args: unknown[], callOriginal: () => unknown) => unknown,
): void {
  const methods = target as Record<string, Method>;
  methods[name] = new Proxy(methods[name]!, {
    apply: (method, self, args) => replacement(args, () => method.apply(self, args)),
  });
}
