// The npm package, as `npm pack` creates it and as a pnpm workspace installs it.
import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createDirectoryWith, ROOT, runOrThrow } from '../support/process.ts';

const PNPM = 'pnpm@12.31.0';
const workspace = createDirectoryWith({
  'package.json': '{ "private": true }',
  'pnpm-workspace.yaml': 'packages: [packages/*]\n',
  'packages/app/package.json': '{ "dependencies": { "tsudf": "file:../../tsudf.tgz" } }',
});
const packageDirectory = join(workspace.path, 'package');
afterAll(() => workspace.remove());

beforeAll(async () => {
  const pack = ['pack', '--ignore-scripts', '--silent', '--pack-destination', workspace.path];
  const name = (await runOrThrow('npm', pack, { cwd: ROOT })).trim();
  await runOrThrow('sh', ['-c', `mv ${name} tsudf.tgz && tar -xzf tsudf.tgz`], {
    cwd: workspace.path,
  });
});

const removeCode = (page) => page.replace(/^ *(`{3,})[^]*?^ *\1$/gm, '');

/** Returns the anchors that GitHub creates for the headings of the page at `path`. */
function listAnchors(path) {
  const headings = removeCode(readFileSync(path, 'utf8')).matchAll(/^#+ (.*)/gm);
  return Array.from(headings, ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
}

test('every relative link leads to a file in the package, and to a heading in it', () => {
  const links = globSync('**/*.md', { cwd: packageDirectory }).flatMap((page) => {
    const text = removeCode(readFileSync(join(packageDirectory, page), 'utf8'));
    return Array.from(text.matchAll(/\]\((?!\w+:)([^)\s]+)\)/g), ([, link]) => ({ page, link }));
  });
  expect(links).toContainEqual({ page: 'README.md', link: 'docs/functions.md' });
  const brokenLinks = links.filter(({ page, link }) => {
    const [file, anchor] = link.split('#');
    const path = join(packageDirectory, file ? join(dirname(page), file) : page);
    return !existsSync(path) || (anchor && !listAnchors(path).includes(anchor));
  });
  expect(brokenLinks).toEqual([]);
});

test('the package has the Python package, and no installed or cached files', () => {
  const listFiles = (pattern) => globSync(pattern, { cwd: packageDirectory });
  expect(listFiles('python/{pyproject.toml,src/tsudf/{__init__.py,py.typed}}')).toHaveLength(3);
  expect(listFiles(['udfs/**/node_modules', '**/__pycache__', '**/.tsudf'])).toEqual([]);
});

test(
  'init adds a package to a pnpm workspace, where its check and its test pass',
  { tags: 'extended', timeout: 300_000 },
  async () => {
    const script = `cd packages/app
    pnpm install --config.strict-dep-builds=false
    CI=true pnpm exec tsudf init ../udfs
    cd ../udfs
    pnpm run check
    pnpm run test`;
    const args = [
      'exec',
      '--yes',
      '--prefer-offline',
      '--package',
      PNPM,
      '--',
      'sh',
      '-ec',
      script,
    ];
    const stdout = await runOrThrow('npm', args, { cwd: workspace.path, env: { NO_COLOR: '1' } });
    expect(stdout).toMatch(/pnpm exec vitest run.*udfs\.ts: no errors in slug.*1 passed/s);
    const lockfiles = globSync('{,packages/*/}*lock*', { cwd: workspace.path });
    expect(lockfiles).toEqual(['pnpm-lock.yaml']);
    const manifest = JSON.parse(readFileSync(join(workspace.path, 'packages/udfs/package.json')));
    expect(manifest.dependencies).toEqual({ tsudf: `file:${join(workspace.path, 'tsudf.tgz')}` });
  },
);
