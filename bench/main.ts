// `npm run bench`. docs/performance.md describes the method and has the results.
import { availableParallelism, cpus, totalmem } from 'node:os';
import { Argument, InvalidArgumentError, Option, program } from 'commander';
import { ROOT, runOrThrow } from '../test/support/process.ts';
import { preparePySpark } from '../test/support/python.ts';
import { PAGE_PATH, writeSections } from './report/markdown.ts';
import { runClientsSuite } from './suites/clients.ts';
import { runFootprintSuite } from './suites/footprint.ts';
import { runGroupsSuite } from './suites/groups.ts';
import { runPlacementsSuite } from './suites/placements.ts';
import { WORKLOAD_GROUPS, runQueriesSuite } from './suites/queries.ts';
import { runServiceSuite } from './suites/service.ts';
import { runSourcesSuite } from './suites/sources.ts';
import type { Options, Sections, Suite } from './suites/suite.ts';
import { runWorkerSuite } from './suites/worker.ts';
import { counterWorkloads, groupWorkloads } from './workloads/groups.ts';

const publishedSuites: Record<string, Suite> = {
  queries: runQueriesSuite,
  groups: runGroupsSuite,
  sources: runSourcesSuite,
  service: runServiceSuite,
  footprint: runFootprintSuite,
};
const suites: Record<string, Suite> = {
  ...publishedSuites,
  placements: runPlacementsSuite,
  clients: runClientsSuite,
  worker: runWorkerSuite,
};
const workloadNames = [...Object.values(WORKLOAD_GROUPS), groupWorkloads, counterWorkloads].flatMap(
  (group) => group.map(({ name }) => name),
);

await program
  .name('npm run bench --')
  .addArgument(
    new Argument('[suites...]', 'by default those in the docs').choices(Object.keys(suites)),
  )
  .addOption(
    new Option('--only <names...>', 'workloads, or groups of them')
      .choices([...Object.keys(WORKLOAD_GROUPS), ...workloadNames])
      .conflicts('write'),
  )
  .option('--scale <factor>', 'multiplies every row count', parsePositiveNumber, 1)
  .option(
    '--rounds <count>',
    'the number of timed rounds, after one warm-up round',
    parsePositiveNumber,
    5,
  )
  .option('--write', 'update the docs, as a run with no arguments does')
  .action(runSuites)
  .parseAsync();

async function runSuites(names: string[], options: Options & { write?: boolean }): Promise<void> {
  const write = options.write || process.argv.length === 2;
  const only = options.only?.flatMap(
    (name) =>
      WORKLOAD_GROUPS[name as keyof typeof WORKLOAD_GROUPS]?.map((workload) => workload.name) ??
      name,
  );
  const publish = async (sections: Sections, isPublished = true) => {
    for (const [name, text] of Object.entries(sections)) {
      if (!name.includes('.')) console.log(`\n## ${name}\n\n${text}`);
    }
    if (!write || !isPublished) return;
    writeSections(sections);
    await runOrThrow('npx', ['oxfmt', PAGE_PATH], { cwd: ROOT });
  };
  await publish({ machine: await describeMachine() });
  for (const name of names.length ? names : only ? ['queries'] : Object.keys(publishedSuites)) {
    await publish(await suites[name]({ ...options, only }), name in publishedSuites);
  }
}

async function describeMachine(): Promise<string> {
  const { python, version } = await preparePySpark();
  const readVersion = async (command: string) =>
    /[\d.]+/.exec(await runOrThrow(command, ['--version']));
  return (
    `Measured on ${availableParallelism()} cores of ${cpus()[0].model} with ` +
    `${Math.round(totalmem() / 2 ** 30)} GiB: Spark ${version}, Java ${await readVersion('java')}, ` +
    `Python ${await readVersion(python)}, Node ${process.versions.node}.`
  );
}

function parsePositiveNumber(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Use a number above 0.');
}
