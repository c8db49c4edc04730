// `CREATE OR REPLACE` does not reach the executors' workers. A worker detects the replacement when
// a session calls a SQL name with a different module than before.
import type { StreamRequest } from '../ipc/stream-request.ts';

/**
 * Old and new code alternate if a view or a running query still has the old module. After this many
 * disposals of one module a thread keeps its setups, so that they do not run again for every task.
 */
const MAX_DISPOSAL_COUNT = 3;

/** The module of each SQL name that a stream calls. The names are in lower case. */
export interface NameBindings {
  sessionKey: string | undefined;
  calls: { name: string; moduleHash: string }[];
}

export function getBindings({ sessionKey, operation }: StreamRequest): NameBindings {
  const stages = operation.case === 'stages' ? operation.value.stages : [];
  const calls = stages
    .flatMap((stage) => stage.calls)
    .map(({ sqlName, moduleHash }) => ({ name: sqlName.toLowerCase(), moduleHash }));
  return { sessionKey, calls };
}

/** Tracks which modules one thread has run under which SQL names. */
export class ModuleTracker {
  #sessionKey: string | undefined;
  readonly #namesByModule = new Map<string, Set<string>>();
  readonly #disposalCounts = new Map<string, number>();
  readonly #replacedModules = new Set<string>();

  /** Records that the thread runs `bindings`. Returns true if one of them is new to the thread. */
  recordBindings({ sessionKey, calls }: NameBindings): boolean {
    this.#sessionKey = sessionKey;
    let isNew = false;
    for (const { name, moduleHash } of calls) {
      const names = this.#namesByModule.getOrInsertComputed(moduleHash, () => new Set());
      isNew ||= !names.has(name);
      names.add(name);
    }
    return isNew;
  }

  /** Marks each module as replaced that had a name for which `bindings` has only other modules. */
  markReplacedModules({ sessionKey, calls }: NameBindings): void {
    if (sessionKey !== this.#sessionKey) return;
    for (const [hash, names] of this.#namesByModule) {
      const isReplaced = (name: string): boolean =>
        names.has(name) && !calls.some((call) => call.name === name && call.moduleHash === hash);
      if (!calls.some(({ name }) => isReplaced(name))) continue;
      this.#namesByModule.delete(hash);
      const disposalCount = (this.#disposalCounts.get(hash) ?? 0) + 1;
      this.#disposalCounts.set(hash, disposalCount);
      if (disposalCount <= MAX_DISPOSAL_COUNT) this.#replacedModules.add(hash);
    }
  }

  /** Returns the hashes of the modules whose setups the thread has yet to dispose of. */
  takeReplacedModules(): string[] {
    const hashes = [...this.#replacedModules];
    this.#replacedModules.clear();
    return hashes;
  }
}
