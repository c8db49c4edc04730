import { startHeapProfile, type SyncHeapProfileHandle } from 'node:v8';
import { ignore } from '../../common/index.ts';
import {
  COUNT_BYTES_GLOBAL,
  insertAllocationSites,
  readSiteIndex,
  type AllocationSite,
} from './allocation-sites.ts';
import type { CallFrame, Profile, Profiler, Recording } from './profiler.ts';
import { isInPackage } from './mapped-bundle.ts';
import {
  createStackEntry,
  enterSite,
  type BundlesByUrl,
  type StackEntry,
  ProfileAggregator,
} from './aggregator.ts';

interface HeapNode {
  id: number;
  callFrame: CallFrame;
  children: HeapNode[];
}

interface HeapSample {
  nodeId: number;
  /** The number of bytes that this sample represents. */
  size: number;
  objectSize: number;
}

interface SiteEntry extends StackEntry {
  site?: AllocationSite | undefined;
}

// A site's own overhead: it boxes numbers that optimized code keeps in registers, and is a closure.
const BOXED_NUMBER_BYTES = 16;
const CLOSURE_BYTES = [56, 64];
// A typed array up to this size is stored in the heap, where it is sampled.
const MAX_ON_HEAP_BYTES = 64;

function startSampling(): SyncHeapProfileHandle {
  return startHeapProfile({
    sampleInterval: 32 * 1024,
    stackDepth: 128,
    // Without these, only objects that are still alive would count.
    includeObjectsCollectedByMajorGC: true,
    includeObjectsCollectedByMinorGC: true,
  });
}

export function createMemoryProfiler(bundles: BundlesByUrl): Profiler {
  const sites: AllocationSite[] = [];
  const offHeapBytes = new Map<AllocationSite, number>();
  const countBytes = <T>(index: number, bytesPerElement: number, source: T): T => {
    const site = sites[index]!;
    const byteCount = countElements(source) * bytesPerElement;
    if (byteCount > MAX_ON_HEAP_BYTES)
      offHeapBytes.set(site, (offHeapBytes.get(site) ?? 0) + byteCount);
    return source;
  };
  Object.defineProperty(globalThis, COUNT_BYTES_GLOBAL, { value: countBytes });
  return {
    rewriteBundle: (bundle) => insertAllocationSites(bundle, sites),
    startRecording: () => new MemoryRecording(bundles, sites, offHeapBytes),
  };
}

/** Returns 0 for an ArrayBuffer, since a view of an existing buffer allocates no elements. */
function countElements(source: unknown): number {
  if (typeof source === 'number') return source;
  const hasLength =
    typeof source === 'string' || Array.isArray(source) || ArrayBuffer.isView(source);
  return hasLength ? (source as ArrayLike<unknown>).length : 0;
}

class MemoryRecording implements Recording {
  readonly #bundles: BundlesByUrl;
  readonly #sites: readonly AllocationSite[];
  readonly #offHeapBytes: Map<AllocationSite, number>;
  readonly #aggregator = new ProfileAggregator('allocatedBytes');
  /** Absent while the recording is paused, and after it has stopped. */
  #handle: SyncHeapProfileHandle | undefined = startSampling();
  #udf: string | undefined;
  #hasInput = false;

  constructor(
    bundles: BundlesByUrl,
    sites: readonly AllocationSite[],
    offHeapBytes: Map<AllocationSite, number>,
  ) {
    this.#bundles = bundles;
    this.#sites = sites;
    this.#offHeapBytes = offHeapBytes;
  }

  // Heap samples have no timestamp, so each switch to another function starts a new profile.
  switchTo(udf: string): void {
    if (this.#udf !== undefined && udf !== this.#udf) this.runUnrecorded(ignore);
    this.#udf = udf;
  }

  markInputStart(): void {
    if (!this.#hasInput) this.runUnrecorded(() => (this.#hasInput = true));
  }

  runUnrecorded<T>(action: () => T): T {
    if (!this.#handle) return action();
    this.#collectSamples();
    try {
      return action();
    } finally {
      this.#handle = startSampling();
    }
  }

  takeProfile(): Profile {
    return this.runUnrecorded(() => this.#aggregator.takeProfile());
  }

  stop(): Profile {
    this.#collectSamples();
    return this.#aggregator.takeProfile();
  }

  #collectSamples(): void {
    const { head, samples }: { head: HeapNode; samples: HeapSample[] } = JSON.parse(
      this.#handle!.stop(),
    );
    this.#handle = undefined;
    const samplesByNode = Map.groupBy(samples, ({ nodeId }) => nodeId);
    const visit = (node: HeapNode, callers: StackEntry[]): void => {
      const entry = this.#createStackEntry(node.callFrame);
      const path = entry.site ? enterSite(callers, entry.site.location) : [...callers, entry];
      const ownSamples = samplesByNode.get(node.id)?.filter((sample) => !isOverhead(sample, entry));
      this.#addCost(path, ownSamples?.reduce((byteCount, { size }) => byteCount + size, 0) ?? 0);
      for (const child of node.children) visit(child, path);
    };
    visit(head, []);
    for (const [site, byteCount] of this.#offHeapBytes) this.#addOffHeapCost(site, byteCount);
    this.#offHeapBytes.clear();
  }

  #createStackEntry(callFrame: CallFrame): SiteEntry {
    const entry = createStackEntry(callFrame, this.#bundles);
    const index = readSiteIndex(
      entry.bundle?.lines[callFrame.lineNumber]?.slice(callFrame.columnNumber) ?? '',
    );
    return index === undefined ? entry : { ...entry, site: this.#sites[index] };
  }

  #addCost(path: StackEntry[], byteCount: number): void {
    const bundledPath = path.filter(({ bundle }) => bundle);
    if (byteCount === 0 || this.#udf === undefined) return;
    if (bundledPath.length > 0) this.#aggregator.addLines(this.#udf, bundledPath, byteCount);
    else if (!this.#hasInput) return;
    this.#aggregator.addStack(this.#udf, path, byteCount);
  }

  #addOffHeapCost({ location, bundle }: AllocationSite, byteCount: number): void {
    const callFrame = { functionName: '', url: '', lineNumber: 0, columnNumber: 0 };
    this.#addCost(
      [{ callFrame, bundle, frame: { symbol: '(outside the heap)', ...location } }],
      byteCount,
    );
  }
}

function isOverhead({ objectSize }: HeapSample, { site, bundle, frame }: SiteEntry): boolean {
  if (!bundle || isInPackage(frame)) return objectSize === BOXED_NUMBER_BYTES;
  // Outside its sites, a user function allocates little except the sites' closures and scopes.
  if (!site) return true;
  return (
    objectSize === BOXED_NUMBER_BYTES || (site.hasNestedSites && CLOSURE_BYTES.includes(objectSize))
  );
}
