// The entry point of the worker in the jar: what an executor and a driver need, and no more.
import { writeFile } from 'node:fs/promises';
import { Command } from 'commander';
import { reportError } from './errors.ts';
import { addServeCommand } from '../worker/index.ts';

const program = new Command('tsudf');
addServeCommand(program);
program
  .command('build')
  .argument('<source>')
  .requiredOption('-o, --output <file>')
  .action(async (source: string, { output }: { output: string }) => {
    const { buildCompactBundle } = await import('../bundler/index.ts');
    const { expandBundle } = await import('../modules/format/index.ts');
    await writeFile(output, expandBundle(await buildCompactBundle(source, { provisional: true })));
  });

await program.parseAsync().catch(reportError);
process.exit();
