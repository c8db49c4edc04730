// The data files of a bundle of format 1. Its code has them in base64, and calls `unpackFiles` to
// write them to a temporary directory.
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';

/** The values of `import.meta` for a source file. */
export interface ImportMetaPaths {
  url: string;
  dirname: string;
  filename: string;
}

/** The files of each directory, in base64 by relative path. */
const filesByDirectory = new Map<string, Record<string, string>>();

/**
 * Writes `files`, in base64 by relative path, and returns the paths of each of `sources` among
 * them.
 */
export function unpackFiles(
  sources: Record<string, string>,
  files: Record<string, string>,
): Record<string, ImportMetaPaths> {
  if (filesByDirectory.size === 0) process.once('exit', removeUnpackedFiles);
  const directory = mkdtempSync(join(tmpdir(), 'tsudf-files-'));
  filesByDirectory.set(directory, files);
  writeMissingFiles(directory, files);
  return Object.fromEntries(
    Object.entries(sources).map(([key, path]) => [key, getImportMetaPaths(join(directory, path))]),
  );
}

/** Writes each unpacked file again that a cleaner of temporary files has removed. */
export function restoreUnpackedFiles(): void {
  for (const [directory, files] of filesByDirectory) writeMissingFiles(directory, files);
}

function writeMissingFiles(directory: string, files: Record<string, string>): void {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  for (const [relativePath, base64] of Object.entries(files)) {
    const path = join(directory, relativePath);
    if (existsSync(path)) continue;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, base64, 'base64');
  }
}

function getImportMetaPaths(filename: string): ImportMetaPaths {
  return { filename, dirname: dirname(filename), url: pathToFileURL(filename).href };
}

export function removeUnpackedFiles(): void {
  process.off('exit', removeUnpackedFiles);
  for (const directory of filesByDirectory.keys())
    rmSync(directory, { recursive: true, force: true });
  filesByDirectory.clear();
}
