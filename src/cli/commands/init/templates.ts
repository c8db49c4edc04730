// Copies templates/ into a project. No existing file is overwritten.
import { globSync, lstatSync } from 'node:fs';
import { appendFile, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { type Manifest, PACKAGE_DIRECTORY } from './manifest.ts';

const TEMPLATE_DIRECTORY = join(PACKAGE_DIRECTORY, 'templates');
/** These refer to each other, so a project gets all of them or none. */
const EXAMPLE_FILES = ['udfs.ts', 'udfs.test.ts', 'query.sql'];

interface CopyResult {
  hasExample: boolean;
  /** A sentence for each template that was skipped. */
  notes: string[];
}

export async function copyTemplates(directory: string, manifest: Manifest): Promise<CopyResult> {
  const templates = await readTemplates();
  const notes: string[] = [];
  const conflicts: string[] = [];
  for (const [name, content] of templates) {
    const path = join(directory, name);
    if (isAvailable(path)) continue;
    templates.delete(name);
    const isSame = (await readFile(path, 'utf8').catch(() => undefined)) === content;
    if (!isSame && name !== '.gitignore') conflicts.push(name);
  }
  if (conflicts.length > 0) notes.push(`Kept the project's own ${conflicts.join(', ')}.`);
  const hasExample = !conflicts.some((name) => EXAMPLE_FILES.includes(name));
  if (!hasExample) {
    for (const name of EXAMPLE_FILES) templates.delete(name);
    notes.push(`The example was not added. It is in ${TEMPLATE_DIRECTORY}.`);
  }
  if (usesVite(directory, manifest) && templates.delete('vitest.config.ts'))
    notes.push("Add 'tsudf/testing' to the setupFiles of the project's Vitest configuration.");
  for (const [name, content] of templates) {
    const path = join(directory, name);
    await mkdir(dirname(path), { recursive: true });
    // If .claude/skills links to .agents/skills, this loop has already written the skill.
    if (isAvailable(path)) await writeFile(path, content, { flag: 'wx' });
  }
  return { hasExample, notes };
}

/** Adds `.tsudf/`, where a local Spark stores its tables, to the project's .gitignore. */
export async function ignoreDataDirectory(directory: string): Promise<void> {
  const path = join(directory, '.gitignore');
  const rules = await readFile(path, 'utf8');
  if (/^\uFEFF?\/?\.tsudf\/?\s*$/m.test(rules)) return;
  const newline = rules.includes('\r\n') ? '\r\n' : '\n';
  await appendFile(path, `${/(^|\n)$/.test(rules) ? '' : newline}.tsudf/${newline}`);
}

/** Returns the content of each file by its path in a project. */
async function readTemplates(): Promise<Map<string, string>> {
  const entries = await readdir(TEMPLATE_DIRECTORY, { recursive: true, withFileTypes: true });
  const templates = new Map<string, string>();
  for (const { parentPath, name } of entries.filter((entry) => !entry.isDirectory())) {
    const path = join(parentPath, name);
    const content = await readFile(path, 'utf8');
    for (const target of listTargets(relative(TEMPLATE_DIRECTORY, path)))
      templates.set(target, content);
  }
  return templates;
}

function listTargets(template: string): string[] {
  // npm leaves a file named .gitignore out of a package.
  if (template === 'gitignore') return ['.gitignore'];
  // Claude Code reads skills from its own directory, and other coding agents from .agents.
  if (template.startsWith('.agents')) return [template, template.replace('.agents', '.claude')];
  return [template];
}

/** Returns false if `path` exists, even as a dangling link, or if a file has a parent's name. */
function isAvailable(path: string): boolean {
  try {
    lstatSync(path);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ENOENT';
  }
}

/** A new vitest.config.ts would override such a project's configuration, or change its tests. */
function usesVite(directory: string, { dependencies, devDependencies }: Manifest): boolean {
  const { vite, vitest } = { ...dependencies, ...devDependencies };
  return !!(vite ?? vitest) || globSync('vite{,st}.config.*', { cwd: directory }).length > 0;
}
