import { create } from '@bufbuild/protobuf';
import {
  type ProfileLine,
  ProfileLineSchema,
  type ProfileStack,
  ProfileStackSchema,
} from '../../generated/tsudf/report_pb.ts';
import type { CallFrame, Profile } from './profiler.ts';
import { isInPackage, type SourceLocation, type MappedBundle } from './mapped-bundle.ts';

/** A function, or a line in it. `file` is empty for V8's built-in functions. */
export interface ProfileFrame extends SourceLocation {
  symbol: string;
}

/** A frame of a call stack, and the bundle that contains its function, if any. */
export interface StackEntry {
  frame: ProfileFrame;
  callFrame: CallFrame;
  bundle?: MappedBundle | undefined;
  /** The line that the function is running, if it is known. */
  location?: SourceLocation | undefined;
}

export type BundlesByUrl = ReadonlyMap<string, MappedBundle>;
type Measure = keyof typeof TOTAL_FIELDS;

const TOTAL_FIELDS = { cpuMs: 'totalCpuMs', allocatedBytes: 'totalAllocatedBytes' } as const;
const MAX_SOURCE_CHARS = 500;
const MAX_SYMBOL_CHARS = 200;
const MAX_STACK_FRAMES = 64;
const OVERHEAD_FRAME: ProfileFrame = { symbol: '(tsudf)', file: '', line: 0 };

export function createStackEntry(callFrame: CallFrame, bundles: BundlesByUrl): StackEntry {
  const symbol = callFrame.functionName.slice(0, MAX_SYMBOL_CHARS).toWellFormed() || '(anonymous)';
  const bundle = bundles.get(callFrame.url);
  const location = bundle?.locate(
    Math.max(callFrame.lineNumber, 0) + 1,
    Math.max(callFrame.columnNumber, 0),
  );
  if (location) return { callFrame, bundle, frame: { symbol, ...location } };
  const isNodeBuiltIn = callFrame.url.startsWith('node:');
  return {
    callFrame,
    frame: {
      symbol,
      file: isNodeBuiltIn ? callFrame.url : '',
      line: isNodeBuiltIn ? callFrame.lineNumber + 1 : 0,
    },
  };
}

/** Returns `path` with its innermost function at `location`, the line of a site that it called. */
export function enterSite(path: readonly StackEntry[], location: SourceLocation): StackEntry[] {
  return path.map((entry, i) => (i === path.length - 1 ? { ...entry, location } : entry));
}

/** Sums one measure by line and by call stack. */
export class ProfileAggregator {
  readonly #measure: Measure;
  readonly #lines = new Map<string, ProfileLine>();
  readonly #stacks = new Map<string, ProfileStack>();

  constructor(measure: Measure) {
    this.#measure = measure;
  }

  /**
   * Adds `amount` to the self cost of the last line of `path`, and to the total cost of each of its
   * lines. A line that recursion repeats counts once.
   */
  addLines(udf: string, path: readonly StackEntry[], amount: number): void {
    const lines = path.map((entry) => this.#getLine(udf, entry));
    lines.at(-1)![this.#measure] += amount;
    for (const line of new Set(lines)) line[TOTAL_FIELDS[this.#measure]] += amount;
  }

  addStack(udf: string, path: readonly StackEntry[], amount: number): void {
    const frames = getVisibleFrames(path);
    const stack = this.#stacks.getOrInsertComputed(JSON.stringify([udf, frames]), () =>
      create(ProfileStackSchema, { udf, frames }),
    );
    stack[this.#measure] += amount;
  }

  takeProfile(): Profile {
    const profile = { lines: [...this.#lines.values()], stacks: [...this.#stacks.values()] };
    this.#lines.clear();
    this.#stacks.clear();
    return profile;
  }

  /** In a package, and where `location` is unknown, a line stands for the whole function. */
  #getLine(udf: string, { frame: functionFrame, bundle, location }: StackEntry): ProfileLine {
    const frame =
      location && !isInPackage(functionFrame) && location.file === functionFrame.file
        ? { ...functionFrame, line: location.line }
        : functionFrame;
    return this.#lines.getOrInsertComputed(JSON.stringify([udf, frame]), () => {
      const source = bundle?.getSourceLine(frame).slice(0, MAX_SOURCE_CHARS).toWellFormed() ?? '';
      return create(ProfileLineSchema, { udf, frame, source });
    });
  }
}

/** Drops the frames below the user's code. A stack without user code becomes a single frame. */
function getVisibleFrames(path: readonly StackEntry[]): ProfileFrame[] {
  const firstUserIndex = path.findIndex(({ bundle }) => bundle);
  if (firstUserIndex >= 0)
    return path.slice(firstUserIndex, firstUserIndex + MAX_STACK_FRAMES).map(({ frame }) => frame);
  const leaf = path.at(-1)?.frame;
  return [leaf?.symbol === '(garbage collector)' ? leaf : OVERHEAD_FRAME];
}
