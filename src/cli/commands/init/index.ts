import { mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { completeManifest, readManifest, writeManifest } from './manifest.ts';
import {
  detectPackageManager,
  formatInstallCommand,
  formatLocalCommand,
  installDependencies,
} from './package-manager.ts';
import { copyTemplates, ignoreDataDirectory } from './templates.ts';

export async function runInit(directory: string, { install }: { install: boolean }): Promise<void> {
  const existing = await readManifest(directory);
  const packageManager = await detectPackageManager(directory);
  await mkdir(directory, { recursive: true });
  const { hasExample, notes } = await copyTemplates(directory, existing);
  await writeManifest(directory, await completeManifest(existing, directory, hasExample));
  await ignoreDataDirectory(directory);
  for (const note of notes) console.error(note);
  if (install) installDependencies(packageManager, directory);

  const queryCommand = formatLocalCommand(packageManager, 'tsudf sql udfs.ts -f query.sql');
  const testCommand = formatLocalCommand(packageManager, 'vitest run').padEnd(queryCommand.length);
  const steps = [
    ...(resolve(directory) === process.cwd() ? [] : [`cd ${quoteForShell(directory)}`]),
    ...(install ? [] : [formatInstallCommand(packageManager)]),
    ...(hasExample
      ? [
          `${testCommand}     # test udfs.ts, without Spark`,
          `${queryCommand}     # run it on a local Spark`,
        ]
      : [formatLocalCommand(packageManager, 'tsudf --help')]),
  ];
  console.log(`The project is ready. Next:\n\n${steps.map((step) => `  ${step}\n`).join('')}`);
}

function quoteForShell(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
