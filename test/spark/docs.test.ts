import { existsSync, globSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { createTableFormatter } from '../../src/cli/output/table.ts';
import { runScript } from '../../src/cli/run-script.ts';
import { parseScript } from '../../src/cli/script.ts';
import { readExamples, normalizeOutput, createOutputPattern } from '../support/docs.ts';
import { ROOT, runCommand, runOrThrow } from '../support/process.ts';
import { runPython } from '../support/python.ts';
import { openSession, sparkUrl } from '../support/spark.ts';

// Inside the checkout, examples can import its packages.
const WORK_DIRECTORY = join(ROOT, '.cache', 'docs');
const BIN_DIRECTORY = join(WORK_DIRECTORY, 'node_modules', '.bin');
const env = { SPARK_REMOTE: sparkUrl, PATH: BIN_DIRECTORY + delimiter + process.env.PATH };

const pages = globSync(['README.md', 'docs/*.md', 'templates/.agents/skills/*/SKILL.md'], {
  cwd: ROOT,
}).map((page) => ({
  page,
  directory: join(WORK_DIRECTORY, page),
  examples: readExamples(join(ROOT, page)),
}));

function writeFileWithParents(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

beforeAll(() => {
  rmSync(WORK_DIRECTORY, { recursive: true, force: true });
  writeFileWithParents(join(WORK_DIRECTORY, 'package.json'), '{ "type": "module" }');
  writeFileWithParents(
    join(WORK_DIRECTORY, 'vitest.config.js'),
    "export default { test: { include: ['**/*.ts'] } };",
  );
  mkdirSync(BIN_DIRECTORY, { recursive: true });
  symlinkSync(ROOT, join(WORK_DIRECTORY, 'node_modules', 'tsudf'));
  symlinkSync(join(ROOT, 'dist', 'cli.js'), join(BIN_DIRECTORY, 'tsudf'));
  for (const { directory, examples } of pages) {
    mkdirSync(directory, { recursive: true });
    const files = examples.filter(({ file }) => file);
    for (const { file, code } of files) writeFileWithParents(join(directory, file), code);
    if (!existsSync(join(directory, 'udfs')))
      symlinkSync(join(ROOT, 'udfs'), join(directory, 'udfs'));
  }
});

test('the TypeScript examples have no type errors', async () => {
  const files = pages.flatMap(({ directory, examples }) =>
    examples.filter(({ language }) => language === 'ts').map(({ file }) => join(directory, file)),
  );
  const project = join(WORK_DIRECTORY, 'tsconfig.json');
  writeFileWithParents(
    project,
    JSON.stringify({ extends: join(ROOT, 'templates', 'tsconfig.json'), files }),
  );
  const { code, stdout } = await runCommand(join(ROOT, 'node_modules/.bin/tsc'), ['-p', project]);
  expect([code, stdout]).toEqual([0, '']);
});

const isExecuted = ({ language, flags }) =>
  ['sql', 'ts'].includes(language) || flags.includes('run');
const pagesWithExamples = pages.filter(({ examples }) => examples.some(isExecuted));

test.each(pagesWithExamples)('the examples in $page run', async ({ page, directory, examples }) => {
  await using session = await openSession();
  for (const example of examples) {
    const location = `${page}:${example.line}`;
    const { failed, text } = await runExample(example, directory, session).then(
      (text) => ({ failed: false, text }),
      (error) => ({ failed: true, text: error.message }),
    );
    expect.soft(failed, `${location}: ${text}`).toBe(example.flags.includes('fails'));
    if (example.output === undefined) continue;
    expect
      .soft(normalizeOutput(text), location)
      .toMatch(createOutputPattern(example.output, !failed));
  }
});

/** Returns the example's output. */
async function runExample({ language, flags, file, code }, cwd, session) {
  if (language === 'sql') return runSql(code, cwd, session);
  if (language === 'sh' && flags.includes('run')) {
    return runOrThrow('bash', ['-ec', code.replaceAll('npx tsudf', 'tsudf')], { cwd, env });
  }
  if (language === 'python' && flags.includes('run')) {
    return runPython('-c', [code], { cwd, env: { SPARK_REMOTE: sparkUrl } });
  }
  if (language !== 'ts') return '';
  if (code.includes("'vitest'")) {
    return runOrThrow(join(ROOT, 'node_modules/.bin/vitest'), ['run', join(cwd, file)], {
      cwd: WORK_DIRECTORY,
    });
  }
  if (code.includes("'tsudf/connect'")) return runOrThrow(process.execPath, [file], { cwd, env });
  if (/^export .*\budf\./m.test(code)) await session.register(join(cwd, file), { replace: true });
  return '';
}

async function runSql(code, directory, session) {
  // Paths are made absolute, because the shared Spark has a different working directory.
  const resolvedCode = code.replace(
    /(FROM |\w\.)(['`])([\w./-]+)\2/g,
    (text, before, quote, path) =>
      existsSync(join(directory, path)) ? before + quote + join(directory, path) + quote : text,
  );
  let printed = '';
  const createRecordingFormatter = (fields) => {
    const table = createTableFormatter(fields);
    const record = (text) => ((printed += text), '');
    return {
      formatRows: (rows) => record(table.formatRows(rows)),
      finish: () => record(table.finish()),
    };
  };
  await runScript(
    session,
    parseScript(resolvedCode),
    createRecordingFormatter,
    new AbortController().signal,
  );
  return printed;
}
