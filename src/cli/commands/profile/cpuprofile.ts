import { pathToFileURL } from 'node:url';
import type { Profiler } from 'node:inspector';
import { type ProfileFrame, getFrames, type StackCost, sum } from './costs.ts';

const MAX_SAMPLES = 20_000;

/**
 * Converts aggregated `stacks` to the format that Chrome and VS Code open. The timeline is
 * synthetic: each stack gets one interval whose length is its total time in all tasks.
 */
export function toCpuProfile(
  stacks: readonly StackCost[],
  findPath: (file: string) => string | undefined,
): Profiler.Profile {
  const nodes: Profiler.ProfileNode[] = [];
  const addNode = (frame: ProfileFrame): Profiler.ProfileNode => {
    const node = {
      id: nodes.length + 1,
      callFrame: toCallFrame(frame, findPath),
      hitCount: 0,
      children: [],
    };
    nodes.push(node);
    return node;
  };
  const root = addNode({ symbol: '(root)', file: null, line: null });
  const children = new Map<string, Profiler.ProfileNode>();
  const getOrAddChild = (parent: Profiler.ProfileNode, frame: ProfileFrame): Profiler.ProfileNode =>
    children.getOrInsertComputed(JSON.stringify([parent.id, frame]), () => {
      const child = addNode(frame);
      parent.children!.push(child.id);
      return child;
    });

  // The viewers assume evenly spaced samples.
  const totalMs = sum(stacks.map(({ cpuMs }) => cpuMs));
  const intervalMicros = Math.max(100, Math.ceil((totalMs * 1000) / MAX_SAMPLES));
  const samples = stacks
    .filter(({ cpuMs }) => cpuMs > 0)
    .map((stack) => ({
      frames: getFrames(stack),
      sampleCount: Math.ceil((stack.cpuMs * 1000) / intervalMicros),
    }))
    .sort((a, b) => JSON.stringify(a.frames).localeCompare(JSON.stringify(b.frames)))
    .flatMap(({ frames, sampleCount }) => {
      const leaf = frames.reduce(getOrAddChild, root);
      leaf.hitCount! += sampleCount;
      return Array<number>(sampleCount).fill(leaf.id);
    });
  const timeDeltas = samples.map(() => intervalMicros);
  return {
    nodes,
    startTime: 0,
    endTime: (samples.length + 1) * intervalMicros,
    samples,
    timeDeltas,
  };
}

function toCallFrame(
  { symbol, file, line }: ProfileFrame,
  findPath: (file: string) => string | undefined,
): Profiler.ProfileNode['callFrame'] {
  const path = file === null ? undefined : findPath(file);
  return {
    functionName: symbol,
    scriptId: '0',
    url: path ? pathToFileURL(path).href : (file ?? ''),
    lineNumber: (line ?? 0) - 1,
    columnNumber: line ? 0 : -1,
  };
}
