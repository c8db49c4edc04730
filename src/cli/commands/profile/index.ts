import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Session } from '../../../client/index.ts';
import { catchInterrupts } from '../../abort-signals.ts';
import { runScript } from '../../run-script.ts';
import { loadScript, type Script, type ScriptFlags } from '../../script.ts';
import { connectOrStartSpark, type SparkFlags } from '../../spark-connection.ts';
import { formatAnnotatedSource, formatFunctionSummary } from './annotate.ts';
import { type Costs, readCosts, readLastQueryId } from './costs.ts';
import { toCpuProfile } from './cpuprofile.ts';
import { toFlameGraph } from './flame-graph.ts';
import { registerBundles } from '../../bundle-modules.ts';
import { ProfiledSources } from './sources.ts';

type Mode = 'cpu' | 'memory';

export interface ProfileFlags extends SparkFlags, ScriptFlags {
  only?: Mode;
  output: string;
}

const PROFILE_SETTING = 'spark.tsudf.profile';
const QUERY_START = /^(\(|(SELECT|WITH|FROM|VALUES|TABLE)\b)/i;
// WITH and FROM can also begin a statement that writes.
const WRITE_KEYWORD = /\b(INSERT|MERGE|UPDATE|DELETE)\b/i;

export async function runProfile(modules: string[], flags: ProfileFlags): Promise<void> {
  const { output } = flags;
  const script = await loadScript(flags);
  const modes = chooseModes(script, flags.only);
  const sources = await ProfiledSources.build(modules);
  await mkdir(dirname(output), { recursive: true });
  using interrupts = catchInterrupts();
  await using spark = await connectOrStartSpark(flags, interrupts.signal);
  await using session = await spark.openSession();
  await registerBundles(session, sources.bundles, { signal: interrupts.signal });
  const costs = await collectCosts(session, script, modes, interrupts.signal);
  if (costs.functions.length === 0) {
    throw new Error('The last statement called no TypeScript function, so there is no profile.');
  }
  console.log(
    `${formatAnnotatedSource(costs.lines, (name) => sources.getLines(name))}\n\n${formatFunctionSummary(costs)}\n`,
  );
  await writeFiles(output, modules.join(' ') || 'tsudf', costs, sources);
}

function chooseModes(statements: Script, only: Mode | undefined): Mode[] {
  const lastStatement = statements.at(-1)?.text;
  if (lastStatement === undefined) throw new Error('There is no statement to profile.');
  if (only) return [only];
  if (QUERY_START.test(lastStatement) && !WRITE_KEYWORD.test(lastStatement))
    return ['cpu', 'memory'];
  console.error(
    'The last statement may write data, so it runs only once, to profile CPU. To profile memory, use --only memory.',
  );
  return ['cpu'];
}

/** Runs the last statement once in each mode, since measuring memory would distort the times. */
async function collectCosts(
  session: Session,
  statements: Script,
  modes: Mode[],
  signal: AbortSignal,
): Promise<Costs> {
  const runStatements = (part: Script): Promise<void> =>
    runScript(session, part, undefined, signal);
  await runStatements(statements.slice(0, -1));
  const previousQueryId = await readLastQueryId(session);
  let firstRunQueryId: bigint | undefined;
  for (const mode of modes) {
    await session.settings.set(PROFILE_SETTING, mode);
    await runStatements(statements.slice(-1));
    firstRunQueryId ??= await readLastQueryId(session);
  }
  await session.settings.unset(PROFILE_SETTING);
  return readCosts(session, previousQueryId, firstRunQueryId!);
}

async function writeFiles(
  prefix: string,
  title: string,
  { stacks }: Costs,
  sources: ProfiledSources,
): Promise<void> {
  if (stacks.length === 0) return;
  await writeFile(`${prefix}.html`, await toFlameGraph(title, stacks));
  console.log(`Flame graph: ${prefix}.html`);
  if (!stacks.some(({ cpuMs }) => cpuMs > 0)) return;
  const cpuProfile = toCpuProfile(stacks, (name) => sources.findPath(name));
  await writeFile(`${prefix}.cpuprofile`, JSON.stringify(cpuProfile));
  console.log(`For Chrome's DevTools and VS Code: ${prefix}.cpuprofile`);
}
