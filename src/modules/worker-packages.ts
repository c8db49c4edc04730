// The packages that a bundle takes from the worker's own installation: external ones, and native
// ones that it has no binaries for.
import { createRequire, type ResolveFnOutput, type ResolveHookSync } from 'node:module';
import { delimiter, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { BundleContents, NativePackage } from '../generated/tsudf/module_pb.ts';

let platform: string | undefined;

/** Returns this machine's platform, such as "linux-x64-glibc" or "darwin-arm64". */
export function getPlatform(): string {
  if (platform) return platform;
  if (process.platform !== 'linux') return (platform = `${process.platform}-${process.arch}`);
  // A report would otherwise look up the host name of each socket.
  Object.assign(process.report, { excludeNetwork: true });
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  return (platform = `linux-${process.arch}-${header.glibcVersionRuntime ? 'glibc' : 'musl'}`);
}

/** Returns the native packages that have no binary for this machine. */
export function listIncompatiblePackages({ nativePackages }: BundleContents): NativePackage[] {
  return nativePackages.filter(
    ({ platforms }) => !platforms.some((prefix) => `${getPlatform()}-`.startsWith(`${prefix}-`)),
  );
}

/** Returns `undefined` for a path, a URL or a subpath import. */
export function getPackageName(specifier: string): string | undefined {
  if (/^(?:\.{0,2}(?:\/|$)|#|[\w+.-]+:)/.test(specifier)) return undefined;
  return specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/');
}

export function resolveOnWorker(
  [specifier, context, next]: Parameters<ResolveHookSync>,
  buildDirectory: string,
): ResolveFnOutput | undefined {
  for (const directory of listSearchDirectories(buildDirectory)) {
    const parentURL = pathToFileURL(join(directory, '/')).href;
    try {
      if (context.conditions.includes('import')) return next(specifier, { ...context, parentURL });
      // For require(), Node searches from the calling module and ignores parentURL.
      const url = pathToFileURL(createRequire(parentURL).resolve(specifier)).href;
      return { url, shortCircuit: true };
    } catch (error) {
      if (!(error as NodeJS.ErrnoException).code?.endsWith('MODULE_NOT_FOUND')) throw error;
    }
  }
  return undefined;
}

/** `reason` says why the bundle lacks the package. */
export function createNotInstalledError(
  name: string,
  reason: string,
  buildDirectory: string,
): Error {
  const message =
    `The package "${name}" ${reason}, so it is not in the bundle, and it is not installed where ` +
    `the worker runs. Install it ${formatInstallLocations(buildDirectory)}.`;
  return Object.assign(new Error(message), { code: 'MODULE_NOT_FOUND' });
}

export function formatPlatformAdvice({ name, platforms }: NativePackage): string {
  const [os, cpu, libc] = getPlatform().split('-');
  const flags = `--os=${os} --cpu=${cpu}${libc ? ` --libc=${libc}` : ''}`;
  const problem =
    platforms.length > 0
      ? `is built for ${platforms.join(', ')}, and the worker runs on ${getPlatform()}. Build the ` +
        `bundle on ${getPlatform()}, or after "npm install ${flags}"`
      : `has not been built. Run "npm rebuild ${name}" on ${getPlatform()} and build the bundle again`;
  return `The native addon of "${name}" ${problem}. Or install the package ${formatInstallLocations('')}.`;
}

function formatInstallLocations(buildDirectory: string): string {
  return (
    `in a node_modules directory at or above ${listSearchDirectories(buildDirectory).join(' or ')}, ` +
    `or name its node_modules directory in the worker's NODE_PATH`
  );
}

function listSearchDirectories(buildDirectory: string): string[] {
  const nodePaths = process.env.NODE_PATH?.split(delimiter) ?? [];
  return [buildDirectory, process.cwd(), ...nodePaths].filter(Boolean).map((path) => resolve(path));
}
