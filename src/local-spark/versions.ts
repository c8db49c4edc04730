import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The minor versions of Spark that have a plugin, each with the release that tsudf installs. */
const RELEASES = new Map([
  ['4.3', '4.3.0'],
  ['4.2', '4.2.1'],
]);

export const SPARK_VERSIONS: string[] = [...RELEASES.keys()];
export const DEFAULT_SPARK_VERSION = '4.3';

/** Truncates `4.3.1` to `4.3`. Throws if there is no plugin for that minor version. */
export function toSupportedMinor(version: string): string {
  const minor = version.split('.', 2).join('.');
  if (RELEASES.has(minor)) return minor;
  throw new Error(
    `Spark ${version} is not supported. tsudf runs on Spark ${SPARK_VERSIONS.join(' and ')}.`,
  );
}

/** Returns true if `requestedVersion` is a prefix of `version`: 4.3 matches 4.3.1, not 4.30.0. */
export function matchesVersion(version: string, requestedVersion: string): boolean {
  return `${version}.`.startsWith(`${requestedVersion}.`);
}

/** Returns the release to install for a `version` such as `4.3` or `4.3.1`. */
export function resolveRelease(version: string): string {
  const minor = toSupportedMinor(version);
  if (version === minor) return RELEASES.get(minor)!;
  if (/^\d+\.\d+\.\d+$/.test(version)) return version;
  throw new Error(`'${version}' is not a version of Spark, such as 4.3 or 4.3.0.`);
}

/** Returns the path of the plugin's jar for the Spark `version`. */
export function getPluginJar(version: string = DEFAULT_SPARK_VERSION): string {
  return findBuiltJar(`tsudf-spark-${toSupportedMinor(version)}.jar`);
}

/** Returns the path of the jar with a local Spark's main class and persistent catalog. */
export function getCatalogJar(): string {
  return findBuiltJar('tsudf-catalog.jar');
}

function findBuiltJar(name: string): string {
  // Tests import this source file, whereas a built chunk is itself in dist/.
  const dist = new URL(import.meta.url.endsWith('.ts') ? '../../dist/' : './', import.meta.url);
  const path = fileURLToPath(new URL(name, dist));
  if (existsSync(path)) return path;
  throw new Error(`The jar ${path} is missing. In a checkout, 'npm run build' builds it.`);
}
