import { lstatSync } from 'node:fs';
import { mkdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { type BuildReport, isBuildOutput } from '../../bundler/index.ts';
import { registrationSql } from '../../client/index.ts';
import { expandBundle } from '../../modules/format/index.ts';
import { bundleModules } from '../bundle-modules.ts';
import { formatBuildReport } from '../output/build-report.ts';

export interface BuildFlags {
  output?: string;
  sql?: boolean;
}

export async function runBuild(module: string, { output, sql }: BuildFlags): Promise<void> {
  if (output) await checkReplaceable(output);
  let report: BuildReport | undefined;
  const [bundle] = await bundleModules([module], {
    portable: true,
    onReport: (built) => (report = built),
  });
  const pieces = sql
    ? [`${await registrationSql(bundle!, { replace: true })};\n`]
    : expandBundle(bundle!);
  if (output) await writeOutput(output, pieces);
  // The listener for errors of stdout reports a failure.
  else await pipeline(pieces, process.stdout, { end: false }).catch(() => {});
  const lines = report ? formatBuildReport(report) : [];
  // In a pipeline, a bundle that has only the project's code needs no comment.
  if (output || lines.length > 1) for (const line of lines) console.error(line);
}

/** A file is replaced by a rename, so that a driver never reads half of a bundle. */
async function writeOutput(path: string, pieces: Iterable<string | Uint8Array>): Promise<void> {
  const existing = lstatSync(path, { throwIfNoEntry: false });
  if (existing && !existing.isFile()) return writeFile(path, pieces);
  await mkdir(dirname(path), { recursive: true });
  const temporaryPath = `${path}.${process.pid}.tmp`;
  try {
    await writeFile(temporaryPath, pieces);
    await rename(temporaryPath, path);
  } finally {
    await rm(temporaryPath, { force: true });
  }
}

/**
 * Throws if `path` is a non-empty file other than a bundle, so `-o udfs.ts` overwrites no source.
 */
async function checkReplaceable(path: string): Promise<void> {
  const existing = await stat(path, { throwIfNoEntry: false });
  if (!existing?.isFile() || existing.size === 0 || isBuildOutput(path)) return;
  throw new Error(`${path} exists and is not a bundle. Choose another name, or delete it.`);
}
