import { type Session, SparkError } from '../../client/index.ts';
import { bundleModules, registerBundles } from '../bundle-modules.ts';
import { type Format, loadFormatter } from '../output/formats.ts';
import { LogPrinter } from '../output/logs.ts';
import type { NamedParameters } from '../parameters.ts';
import { runScript } from '../run-script.ts';
import { connectOrStartSpark, type SparkFlags } from '../spark-connection.ts';
import { completeName } from './completion.ts';
import { type PromptState, runDotCommand } from './dot-commands.ts';
import { NameCatalog } from './name-catalog.ts';
import { runReadLoop } from './read-loop.ts';

export interface ReplFlags extends SparkFlags {
  format: Format;
  escapeFormulas: boolean;
  logs: boolean;
  param?: NamedParameters;
}

const DEFAULT_MAX_ROW_COUNT = 100;
const SESSION_LOST_MESSAGE =
  'Spark has closed the session, so its temporary views and SET values are lost. ' +
  'A new session is open, with the modules registered.';

/** Runs the interactive prompt of `tsudf sql`. It opens a new session if Spark closes the current one. */
export async function runRepl(modules: string[], flags: ReplFlags): Promise<void> {
  const buildOptions = { provisional: flags.inspectBrk };
  let bundles = await bundleModules(modules, buildOptions);
  await using spark = await connectOrStartSpark(flags, new AbortController().signal, modules);
  await using sessions = new AsyncDisposableStack();
  const openSession = async (): Promise<[Session, LogPrinter | undefined]> => {
    const newSession = sessions.use(await spark.openSession());
    await registerBundles(newSession, bundles);
    return [newSession, flags.logs ? new LogPrinter(newSession) : undefined];
  };
  let [session, logs] = await openSession();
  const reopenIfLost = async (error: Error): Promise<never> => {
    if (!isSessionLost(error)) throw error;
    await session.close();
    [session, logs] = await openSession();
    throw new Error(SESSION_LOST_MESSAGE, { cause: error });
  };
  // Any statement may create or drop names, so each one discards the catalog.
  let catalog: NameCatalog | undefined;
  const state: PromptState = {
    format: flags.format,
    // A file or a pipe gets every row.
    maxRowCount: process.stdout.isTTY ? DEFAULT_MAX_ROW_COUNT : undefined,
    async reload() {
      catalog = undefined;
      bundles = await bundleModules(modules, buildOptions);
      await registerBundles(session, bundles, { replace: true }).catch(reopenIfLost);
    },
  };
  await runReadLoop(`Spark ${session.version}`, {
    async run(script, signal) {
      const createFormatter = await loadFormatter(state.format, flags.escapeFormulas);
      const options = { logs, parameters: flags.param, maxRowCount: state.maxRowCount };
      await runScript(session, script, createFormatter, signal, options)
        .catch(reopenIfLost)
        .finally(() => (catalog = undefined));
    },
    runCommand: (name, argument) => runDotCommand(name, argument, state),
    complete: (textBefore, textAfter) =>
      completeName(textBefore, textAfter, (catalog ??= new NameCatalog(session))),
  });
}

/** A session is lost if the server restarts, or gets no heartbeat while this computer sleeps. */
function isSessionLost(error: unknown): boolean {
  if (error instanceof SparkError)
    return Boolean(error.errorClass?.startsWith('INVALID_HANDLE.SESSION_'));
  return error instanceof Error && isSessionLost(error.cause);
}
