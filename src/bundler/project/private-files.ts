// Decides which of the project's files stay out of a bundle, and expands `tsudf.include`.
import { globSync, realpathSync, statSync } from 'node:fs';
import { basename, posix, resolve } from 'node:path';
import { createUserError } from '../../common/index.ts';
import { getRelativePath, isInNodeModules } from '../manifest.ts';
import { hasKeyExtension, isPrivateKey } from './private-keys.ts';

export type PrivateKind = 'dot file' | 'private key';

export interface IncludeMatches {
  /** Files, and the directories of packages. */
  paths: string[];
  withheldFiles: Map<string, PrivateKind>;
}

export function getPrivateKind(path: string, base: string): PrivateKind | undefined {
  return getDotFileKind(path, base) ?? (isPrivateKey(path) ? 'private key' : undefined);
}

/** Considers each name between `base` and `path`, and between `base` and the target of a link. */
export function getDotFileKind(path: string, base: string): PrivateKind | undefined {
  const hasDotName = [path, realpathSync(path)].some((file) => listDotNames(file, base).length > 0);
  return hasDotName ? 'dot file' : undefined;
}

/** `patterns` are relative to `root`. `manifestName` is the file that an error names. */
export function expandIncludePatterns(
  patterns: readonly string[],
  root: string,
  manifestName: string,
): IncludeMatches {
  const paths: string[] = [];
  const withheldFiles = new Map<string, PrivateKind>();
  const addFile = (path: string, namesKeys: boolean): void => {
    const privateKind = getMatchKind(path, root, namesKeys);
    if (privateKind) withheldFiles.set(path, privateKind);
    else paths.push(path);
  };
  const withholdDotFiles = (pattern: string, directory: string): void => {
    for (const path of listMatches(pattern, directory)) withheldFiles.set(path, 'dot file');
  };
  for (const pattern of patterns) {
    const matches = globSync(pattern, { cwd: root }).map((path) => resolve(root, path));
    if (matches.length === 0)
      throw createUserError(`In ${manifestName}, "${pattern}" in tsudf.include matches no file.`);
    const { dir, base } = posix.parse(pattern);
    const namesFiles = !/^\*+$/.test(base);
    // Comparing `base` with the file's name covers every form of wildcard, without parsing any.
    const namesKey = (path: string): boolean => base === basename(path) || hasKeyExtension(base);
    // A wildcard matches no dot file, so the report lists those separately.
    if (base.startsWith('*'))
      withholdDotFiles(posix.join(dir, base === '**' ? '**/.*' : `.${base}`), root);
    for (const path of matches) {
      const isPackagePath = /(?:^|\/)node_modules(?:\/|$)/.test(getRelativePath(root, path));
      if (isPackagePath && !pattern.includes('node_modules')) continue;
      if (!isFile(path)) {
        if (isPackagePath) paths.push(path);
        if (isPackagePath || !namesFiles) continue;
        for (const file of listFiles(path)) addFile(file, false);
        withholdDotFiles('**/.*', path);
      } else if (path === resolve(root, pattern)) paths.push(path);
      else if (isPackagePath && isInNodeModules(realpathSync(path))) paths.push(path);
      else addFile(path, namesKey(path));
    }
  }
  return { paths, withheldFiles };
}

/** Omits dot files and node_modules. */
export function listFiles(directory: string): string[] {
  return listMatches('**', directory).filter(isFile);
}

export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}

/** A pattern that matches `path` names the link, and not its target. */
function getMatchKind(path: string, root: string, namesKeys: boolean): PrivateKind | undefined {
  const target = realpathSync(path);
  const matchedNames = listDotNames(path, root);
  if (listDotNames(target, root).some((name) => !matchedNames.includes(name))) return 'dot file';
  const isNamed = namesKeys && basename(target) === basename(path);
  return !isNamed && isPrivateKey(path) ? 'private key' : undefined;
}

function listDotNames(path: string, base: string): string[] {
  return getRelativePath(base, path)
    .split('/')
    .filter((name) => name.startsWith('.') && name !== '..');
}

function listMatches(pattern: string, directory: string): string[] {
  const exclude = (path: string): boolean => basename(path) === 'node_modules';
  return globSync(pattern, { cwd: directory, exclude }).map((path) => resolve(directory, path));
}
