// docs.test.ts runs the skill's code blocks.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { udf } from '../../src/sdk/index.ts';
import { createDirectoryWith, ROOT, runTsudf } from '../support/process.ts';

const SKILL_PATH = 'skills/tsudf/SKILL.md';
const skill = readFileSync(join(ROOT, 'templates', '.agents', SKILL_PATH), 'utf8');

test('the skill has its metadata, and mentions every kind of function', () => {
  expect(skill).toMatch(/^---\nname: tsudf\ndescription: .{1,1024}\n---\n/);
  expect(Object.keys(udf).filter((kind) => !skill.includes(`udf.${kind}`))).toEqual([]);
});

test.for([false, true])(
  'init installs the skill (.claude links to .agents: %s)',
  async (isLinked) => {
    using directory = createDirectoryWith();
    if (isLinked) {
      mkdirSync(join(directory.path, '.agents'));
      symlinkSync('.agents', join(directory.path, '.claude'));
    }
    expect((await runTsudf(['init', '--no-install', directory.path])).code).toBe(0);
    for (const name of ['.agents', '.claude'])
      expect(readFileSync(join(directory.path, name, SKILL_PATH), 'utf8')).toBe(skill);
  },
);

test('check reports each mistake with the message that the skill quotes', async () => {
  const rows = [...skill.matchAll(/^\| `(args: .*?)` +\| `(.*?)` +\|/gm)];
  expect(rows.length).toBeGreaterThan(5);
  const modules = Object.fromEntries(
    rows.map(([, options], index) => [
      `mistake-${index}.ts`,
      `import { t, udf } from 'tsudf';\nexport const f = udf.scalar({ ${options} });`,
    ]),
  );
  using directory = createDirectoryWith(modules);
  mkdirSync(join(directory.path, 'node_modules'));
  symlinkSync(ROOT, join(directory.path, 'node_modules', 'tsudf'));
  const { stderr } = await runTsudf(['check', ...Object.keys(modules)], { cwd: directory.path });
  const reports = stderr.split(/^tsudf: /m);
  for (const [index, [, , message]] of rows.entries()) {
    const report = reports.filter((text) => text.includes(`mistake-${index}.ts`)).join('');
    expect.soft(report, stderr).toContain(message);
  }
});
