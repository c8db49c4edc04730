// tsc accepts only lowercase extensions. So `greet.TS` is copied to `greet.TS.ts` in a temporary
// directory, which `rootDirs` merges with the source tree so that imports resolve in both
// directions.
import { existsSync } from 'node:fs';
import { mkdir, mkdtempDisposable, readFile, writeFile } from 'node:fs/promises';
import { dirname, extname, join, parse, relative } from 'node:path';

export interface CaseOverlay extends AsyncDisposable {
  /** The file to pass to tsc instead of the module. */
  entryPath: string;
  options: { rootDirs: string[]; rootDir: string };
  /** Replaces each copy's path in tsc's report with its original's. */
  restorePaths(report: string): string;
}

/** Returns `undefined` if every extension is in lowercase. */
export async function createCaseOverlay(
  modulePath: string,
  inputPaths: string[],
): Promise<CaseOverlay | undefined> {
  const originals = [...new Set([modulePath, ...inputPaths])].filter(
    (path) => /\.([cm]?tsx?|json)$/i.test(path) && /[A-Z]/.test(extname(path)) && existsSync(path),
  );
  if (originals.length === 0) return undefined;
  // In the module's directory, the copies resolve the same node_modules.
  const directory = await mkdtempDisposable(join(dirname(modulePath), '.tsudf-'));
  const { root } = parse(modulePath);
  // tsc completes an import with .ts or .tsx. The second name is for `./greet` and `./greet.js`.
  const listCopyPaths = (path: string): string[] =>
    [path, path.slice(0, -extname(path).length)].map(
      (stem) => join(directory.path, relative(root, stem)) + (/x$/i.test(path) ? '.tsx' : '.ts'),
    );
  const copies = originals.flatMap((path) => listCopyPaths(path).map((copy) => ({ path, copy })));
  for (const { path, copy } of copies) await copySource(path, copy);
  return {
    entryPath: originals.includes(modulePath) ? listCopyPaths(modulePath)[0]! : modulePath,
    options: { rootDirs: [root, directory.path], rootDir: root },
    restorePaths: (report) =>
      copies.reduce(
        (text, { path, copy }) => text.replaceAll(relative('.', copy), () => relative('.', path)),
        report,
      ),
    [Symbol.asyncDispose]: directory.remove,
  };
}

async function copySource(path: string, copyPath: string): Promise<void> {
  const text = new TextDecoder().decode(await readFile(path));
  await mkdir(dirname(copyPath), { recursive: true });
  await writeFile(copyPath, /\.json$/i.test(path) ? `export default ${text}` : text);
}
