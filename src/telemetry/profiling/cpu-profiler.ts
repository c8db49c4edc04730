import { startCpuProfile } from 'node:v8';
import { insertLineBreaks } from './line-breaks.ts';
import { findCallLine, REGEXP_PREFIX } from './call-sites.ts';
import { isCallSite, wrapCalls } from './call-wrappers.ts';
import type { Profile, Profiler, Recording } from './profiler.ts';
import { type CpuNode, type CpuProfile, getNowMicros, CpuSampler } from './cpu-sampler.ts';
import { isInPackage, MappedBundle, type SourceLocation } from './mapped-bundle.ts';
import {
  createStackEntry,
  enterSite,
  type BundlesByUrl,
  type StackEntry,
  ProfileAggregator,
} from './aggregator.ts';

/** From `fromMicros` until the next switch, samples belong to `udf`. Without it they are dropped. */
interface CallSwitch {
  udf: string | undefined;
  fromMicros: number;
}

export function createCpuProfiler(bundles: BundlesByUrl): Profiler {
  // V8 records the lines of inlined code only while a profile runs, so this low-rate one never stops.
  const backgroundProfile = startCpuProfile({ sampleInterval: 1000, maxBufferSize: 1 });
  process.once('exit', () => backgroundProfile.stop());
  return {
    rewriteBundle(bundle) {
      const wrapped = wrapCalls(bundle);
      return insertLineBreaks(wrapped ? new MappedBundle(wrapped) : bundle) ?? wrapped;
    },
    startRecording: () => new CpuRecording(bundles),
  };
}

class CpuRecording implements Recording {
  readonly #bundles: BundlesByUrl;
  #sampler = new CpuSampler();
  #switches: CallSwitch[] = [];
  #inputStartMicros = Infinity;

  constructor(bundles: BundlesByUrl) {
    this.#bundles = bundles;
  }

  switchTo(udf: string | undefined): void {
    if (udf === this.#switches.at(-1)?.udf) return;
    this.#switches.push({ udf, fromMicros: getNowMicros() });
  }

  markInputStart(): void {
    if (this.#inputStartMicros === Infinity) this.#inputStartMicros = getNowMicros();
  }

  runUnrecorded<T>(action: () => T): T {
    const udf = this.#switches.at(-1)?.udf;
    this.switchTo(undefined);
    try {
      return action();
    } finally {
      this.switchTo(udf);
    }
  }

  takeProfile(): Profile {
    const profile = this.stop();
    this.#switches = this.#switches.slice(-1);
    this.#sampler = new CpuSampler();
    return profile;
  }

  stop(): Profile {
    const profile = this.#sampler.stop();
    const nodes = new Map(profile.nodes.map((node) => [node.id, node]));
    const paths = new Map<number, StackEntry[]>();
    const visit = (node: CpuNode, callers: StackEntry[]): void => {
      const path = extendPath(callers, createStackEntry(node.callFrame, this.#bundles));
      paths.set(node.id, path);
      for (const child of node.children ?? []) visit(nodes.get(child)!, path);
    };
    visit(profile.nodes[0]!, []);
    const isKept = (id: number, micros: number): boolean =>
      micros >= this.#inputStartMicros || paths.get(id)!.some(({ bundle }) => bundle);
    const aggregator = new ProfileAggregator('cpuMs');
    for (const [id, timesByUdf] of divideCpuTime(profile, nodes, this.#switches, isKept)) {
      for (const [udf, cpuMs] of timesByUdf) {
        aggregator.addStack(udf, paths.get(id)!, cpuMs);
        addLineCosts(aggregator, udf, nodes.get(id)!, paths.get(id)!, cpuMs);
      }
    }
    return aggregator.takeProfile();
  }
}

/** Returns the path of `entry`, in which its caller has the line of the call if that is known. */
function extendPath(callers: StackEntry[], entry: StackEntry): StackEntry[] {
  const { bundle, callFrame, frame } = entry;
  if (isCallSite(bundle?.lines[callFrame.lineNumber]?.slice(callFrame.columnNumber) ?? ''))
    return enterSite(callers, frame);
  // A built-in function has no URL, and may be between a caller and its callback.
  const depth = callers.findLastIndex((caller) => caller.callFrame.url !== '');
  const caller = callers[depth];
  const location = caller && !isBuiltIn(entry) ? findCallLocation(caller, entry) : undefined;
  return [...(location ? callers.with(depth, { ...caller!, location }) : callers), entry];
}

function isBuiltIn({ callFrame }: StackEntry): boolean {
  return callFrame.url === '' && !callFrame.functionName.startsWith(REGEXP_PREFIX);
}

/** Locates a call without a site, such as that of a getter, or one in an optional chain. */
function findCallLocation(caller: StackEntry, callee: StackEntry): SourceLocation | undefined {
  const { bundle, callFrame, frame, location } = caller;
  if (location || !bundle || isInPackage(frame)) return undefined;
  const line = findCallLine(bundle, callFrame, callee.callFrame.functionName);
  return line ? bundle.locateLine(line) : undefined;
}

/**
 * Returns the CPU time by node ID and SQL name. V8 samples by the wall clock, even while the thread
 * is descheduled, so the samples only determine each node's share of the kernel's `cpuMs`.
 */
function divideCpuTime(
  { startTime, samples, timeDeltas, cpuMs }: CpuProfile,
  nodes: ReadonlyMap<number, CpuNode>,
  switches: readonly CallSwitch[],
  isKept: (id: number, micros: number) => boolean,
): Map<number, Map<string, number>> {
  const isBusy = (id: number): boolean => nodes.get(id)!.callFrame.functionName !== '(idle)';
  const msPerSample = cpuMs / samples.filter(isBusy).length;
  const times = new Map<number, Map<string, number>>();
  let micros = startTime;
  let switchIndex = 0;
  for (const [index, id] of samples.entries()) {
    micros += timeDeltas[index]!;
    while ((switches[switchIndex + 1]?.fromMicros ?? Infinity) <= micros) switchIndex++;
    const udf = switches[switchIndex]?.udf;
    if (udf === undefined || !isBusy(id) || !isKept(id, micros)) continue;
    const byUdf = times.getOrInsertComputed(id, () => new Map());
    byUdf.set(udf, (byUdf.get(udf) ?? 0) + msPerSample);
  }
  return times;
}

function addLineCosts(
  aggregator: ProfileAggregator,
  udf: string,
  node: CpuNode,
  path: StackEntry[],
  cpuMs: number,
): void {
  const depth = path.findLastIndex(({ bundle }) => bundle);
  const entry = path[depth];
  if (!entry?.bundle) return;
  const callers = path.slice(0, depth).filter(({ bundle }) => bundle);
  const addLines = (entries: StackEntry[], amount = cpuMs): void =>
    aggregator.addLines(udf, [...callers, ...entries], amount);
  if (entry.location || isInPackage(entry.frame)) return addLines([entry]);
  const callee = path.slice(depth + 1).find((other) => !isBuiltIn(other));
  // A function of tsudf has a URL, and no file.
  if (callee)
    return addLines(callee.frame.file || !callee.callFrame.url ? [entry, callee] : [entry]);
  const ticks = node.positionTicks ?? [];
  const totalTicks = ticks.reduce((sum, tick) => sum + tick.ticks, 0);
  if (totalTicks === 0) return addLines([entry]);
  for (const tick of ticks) {
    const location = entry.bundle.locateLine(tick.line);
    addLines([{ ...entry, location }], (cpuMs * tick.ticks) / totalTicks);
  }
}
