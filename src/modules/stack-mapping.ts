// Makes the stack traces of this thread show source files instead of positions in bundles.
import { existsSync, readFileSync } from 'node:fs';
import { splitSourceMap, type SourceMapReader } from '../common/index.ts';
import { type BundleFile, createCachePathPattern, findFile, toUrl } from './loaded-bundles.ts';

/** The URL of a bundle that is served from memory starts with this. */
export const BUNDLE_URL_PREFIX = 'tsudf://bundle/';
const BUNDLE_POSITION = /(tsudf:\/\/bundle\/\w+):(\d+):(\d+)/g;
/** Enough to reach the user's frame from an error that is thrown deep inside a package. */
const MIN_STACK_TRACE_LIMIT = 32;

const textsByUrl = new Map<string, string>();
/** A map is parsed only when a stack first refers to its module. */
const mapsByUrl = new Map<string, SourceMapReader | undefined>();
let filePosition: RegExp | undefined;

/** Registers the inline source map in `text`, the code that is loaded as `url`. */
export function registerSourceMap(url: string, text: string): void {
  textsByUrl.set(url, text);
  mapsByUrl.delete(url);
}

export function installStackTraceHook(): void {
  Error.stackTraceLimit = Math.max(Error.stackTraceLimit, MIN_STACK_TRACE_LIMIT);
  const formatStack = Error.prepareStackTrace;
  Error.prepareStackTrace = (error, frames) => {
    const stack: unknown = formatStack(error, frames);
    return typeof stack === 'string' ? mapStack(stack) : stack;
  };
}

/** Replaces each position in a loaded bundle with the position in its source file. */
export function mapStack(stack: string): string {
  filePosition ??= createCachePathPattern(String.raw`:(\d+):(\d+)(?=\)?(?:\n|$))`);
  const mapped = stack.replace(BUNDLE_POSITION, mapPosition);
  return filePosition ? mapped.replace(filePosition, mapPosition) : mapped;
}

function mapPosition(position: string, script: string, line: string, column: string): string {
  const url = script.startsWith(BUNDLE_URL_PREFIX) ? script : toUrl(script);
  const file = findFile(url);
  const map = mapsByUrl.getOrInsertComputed(url, () => readSourceMap(url, file));
  const source = map?.findPreceding(Number(line), Number(column) - 1);
  if (source) return `${source.file}:${source.line}:${source.column + 1}`;
  return file ? `${file.name}:${line}:${column}` : position;
}

function readSourceMap(url: string, file: BundleFile | undefined): SourceMapReader | undefined {
  // A thread that a function has started loads its modules without this thread's hooks.
  const isOnDisk = file?.module?.hasSourceMap && existsSync(new URL(url));
  const text = textsByUrl.get(url) ?? (isOnDisk ? readFileSync(new URL(url), 'utf8') : '');
  return splitSourceMap(text).map;
}
