// Adds tsudf's scripts and dependencies to a project's package.json.
import { existsSync, realpathSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import ownManifest from '../../../../package.json' with { type: 'json' };

/** The root of the tsudf package. This code runs from its dist/ directory. */
export const PACKAGE_DIRECTORY: string = join(import.meta.dirname, '..');
const NPM_PLACEHOLDER = 'echo "Error: no test specified" && exit 1';
const EXAMPLE_SCRIPTS = {
  start: 'tsudf sql udfs.ts -f query.sql',
  check: 'tsudf check udfs.ts',
  test: 'vitest run',
};

export interface Manifest {
  type?: string;
  scripts?: Record<string, string>;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
}

export async function readManifest(directory: string): Promise<Manifest> {
  const path = join(directory, 'package.json');
  if (!existsSync(path)) return {};
  try {
    return parseManifest(await readFile(path, 'utf8'));
  } catch (cause) {
    throw new Error(`Cannot read ${path}: ${(cause as Error).message}`, { cause });
  }
}

export function parseManifest(text: string): Manifest {
  return JSON.parse(text.replace(/^\uFEFF/, ''));
}

/** Preserves the indentation and the line endings of an existing file. */
export async function writeManifest(directory: string, manifest: Manifest): Promise<void> {
  const path = join(directory, 'package.json');
  const previous = existsSync(path) ? await readFile(path, 'utf8') : '';
  const text = `${JSON.stringify(manifest, null, /^[ \t]+/m.exec(previous)?.[0] ?? 2)}\n`;
  await writeFile(path, previous.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text);
}

/** Returns `existing`, the manifest of `directory`, with the missing scripts and dependencies. */
export async function completeManifest(
  existing: Manifest,
  directory: string,
  hasExample: boolean,
): Promise<Manifest> {
  const declared = listDependencies(existing);
  const omitDeclared = (required: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(required).filter(([name]) => !declared[name]));
  const { typescript, vitest, '@types/node': nodeTypes } = ownManifest.devDependencies;
  const scripts = Object.fromEntries(
    Object.entries(existing.scripts ?? {}).filter(([, text]) => text !== NPM_PLACEHOLDER),
  );
  // An existing project's module type must not change.
  const isNewProject =
    Object.keys(scripts).length === 0 && Object.keys(declared).every((name) => name === 'tsudf');
  const name = basename(resolve(directory))
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '-');
  return {
    ...(Object.keys(existing).every((key) => /dependencies$/i.test(key)) && {
      name,
      private: true,
    }),
    ...existing,
    ...(isNewProject && { type: 'module' }),
    // The first spread keeps the order of the existing scripts.
    ...(hasExample && { scripts: { ...scripts, ...EXAMPLE_SCRIPTS, ...scripts } }),
    dependencies: {
      ...existing.dependencies,
      ...omitDeclared({ tsudf: await getTsudfDependencySpec() }),
    },
    devDependencies: {
      ...existing.devDependencies,
      ...omitDeclared({ '@types/node': nodeTypes, typescript, vitest }),
    },
  };
}

function listDependencies(manifest: Manifest): Record<string, string> {
  return {
    ...manifest.optionalDependencies,
    ...manifest.devDependencies,
    ...manifest.dependencies,
  };
}

/**
 * Returns the specifier from which this tsudf was installed: a path, a git URL or a version range.
 * In a workspace, the package that declares it may be above the current directory.
 */
async function getTsudfDependencySpec(): Promise<string> {
  for (const project of [process.cwd(), PACKAGE_DIRECTORY].flatMap(listAncestors)) {
    const installedPath = listAncestors(project)
      .map((directory) => join(directory, 'node_modules', 'tsudf'))
      .find((path) => existsSync(path));
    if (!installedPath || realpathSync(installedPath) !== PACKAGE_DIRECTORY) continue;
    const spec = listDependencies(await readManifest(project)).tsudf;
    if (!spec) continue;
    const [, protocol = 'file:', path] = /^(?:(file:|link:|portal:)|(?=[./]))(.+)/.exec(spec) ?? [];
    return path ? protocol + resolve(project, path) : spec;
  }
  return `file:${PACKAGE_DIRECTORY}`;
}

/** Returns `directory` and each directory above it. */
export function listAncestors(directory: string): string[] {
  const parent = dirname(directory);
  return parent === directory ? [directory] : [directory, ...listAncestors(parent)];
}
