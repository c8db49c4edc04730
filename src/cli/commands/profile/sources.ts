import { sep } from 'node:path';
import { buildCompactBundle } from '../../../bundler/index.ts';
import { readSourceFiles } from '../../../modules/index.ts';
import type { MappedBundle } from '../../../telemetry/index.ts';

/** The bundles being profiled, and their source files by the names that a profile uses. */
export class ProfiledSources {
  readonly bundles: readonly Uint8Array[];
  readonly #scripts: readonly MappedBundle[];
  readonly #paths: readonly string[];

  private constructor(bundles: Uint8Array[], paths: string[]) {
    this.bundles = bundles;
    this.#scripts = bundles.flatMap(readSourceFiles);
    this.#paths = paths.toSorted((a, b) => a.length - b.length);
  }

  static async build(modules: string[]): Promise<ProfiledSources> {
    const paths: string[] = [];
    const onInputs = (inputs: string[]): void => void paths.push(...inputs);
    const bundles = await Promise.all(
      modules.map((module) => buildCompactBundle(module, { onInputs })),
    );
    return new ProfiledSources(bundles, paths);
  }

  /** Returns the bundled source of the file `name`, or no lines for an inline function. */
  getLines(name: string): readonly string[] {
    return (
      this.#scripts.map((script) => script.getSourceLines(name)).find((all) => all.length) ?? []
    );
  }

  /** Returns the local path of the file `name`. */
  findPath(name: string): string | undefined {
    return this.#paths.find((path) => path.replaceAll(sep, '/').endsWith(`/${name}`));
  }
}
