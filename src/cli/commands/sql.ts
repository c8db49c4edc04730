import type { BuildOptions } from '../../bundler/index.ts';
import { catchInterrupts, createStdoutErrorSignal } from '../abort-signals.ts';
import { bundleModules, registerBundles } from '../bundle-modules.ts';
import { loadFormatter } from '../output/formats.ts';
import type { CreateFormatter } from '../output/formatter.ts';
import { LogPrinter } from '../output/logs.ts';
import type { ReplFlags } from '../repl/index.ts';
import { runScript } from '../run-script.ts';
import { loadScript, type Script, type ScriptFlags } from '../script.ts';
import { connectOrStartSpark, type SparkConnection } from '../spark-connection.ts';

export interface SqlFlags extends ReplFlags, ScriptFlags {
  watch?: boolean;
}

interface Inputs {
  bundles: Uint8Array[];
  script: Script;
}

export async function runSql(modules: string[], flags: SqlFlags): Promise<void> {
  const createFormatter = await loadFormatter(flags.format, flags.escapeFormulas);
  if (flags.watch) return runInWatchMode(modules, flags, createFormatter);
  if (flags.execute === undefined && flags.file === undefined && process.stdin.isTTY) {
    return (await import('../repl/index.ts')).runRepl(modules, flags);
  }
  // The inputs are read before Spark starts, so that an error in them is reported immediately.
  // Under a debugger, a module's top-level code runs only in the worker, where it can be paused.
  const inputs = await readInputs(modules, flags, { provisional: flags.inspectBrk });
  using interrupts = catchInterrupts();
  const stdoutError = createStdoutErrorSignal();
  await using spark = await connectOrStartSpark(flags, interrupts.signal, modules);
  const signal = AbortSignal.any([interrupts.signal, stdoutError]);
  await runInNewSession(spark, inputs, flags, createFormatter, signal).catch((error) => {
    if (!stdoutError.aborted) throw error;
  });
}

async function runInWatchMode(
  modules: string[],
  flags: SqlFlags,
  createFormatter: CreateFormatter,
): Promise<void> {
  const { rerunOnChange } = await import('../watch.ts');
  using interrupts = catchInterrupts();
  await using spark = await connectOrStartSpark(flags, interrupts.signal, modules);
  const files = [...modules, ...(flags.file ?? [])];
  const stopSignal = AbortSignal.any([interrupts.signal, createStdoutErrorSignal()]);
  await rerunOnChange(files, stopSignal, async (signal, addWatchedFiles) => {
    // The worker has to load each module anyway, so only it does, and it lists the functions.
    const inputs = await readInputs(modules, flags, {
      onInputs: addWatchedFiles,
      provisional: true,
    });
    await runInNewSession(spark, inputs, flags, createFormatter, signal);
  });
}

async function readInputs(
  modules: string[],
  flags: ScriptFlags,
  options?: BuildOptions,
): Promise<Inputs> {
  return { script: await loadScript(flags), bundles: await bundleModules(modules, options) };
}

async function runInNewSession(
  spark: SparkConnection,
  { bundles, script }: Inputs,
  flags: SqlFlags,
  createFormatter: CreateFormatter,
  signal: AbortSignal,
): Promise<void> {
  await using session = await spark.openSession();
  await registerBundles(session, bundles, { signal });
  const logs = flags.logs ? new LogPrinter(session) : undefined;
  await runScript(session, script, createFormatter, signal, { logs, parameters: flags.param });
}
