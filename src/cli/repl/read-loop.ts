import { createInterface, type Interface } from 'node:readline/promises';
import { setTimeout } from 'node:timers/promises';
import { printError } from '../errors.ts';
import { completeDotCommand } from './dot-commands.ts';
import { History, MAX_HISTORY_LINES } from './history.ts';
import { parseScript, type Script } from '../script.ts';

export interface ReplActions {
  run(script: Script, signal: AbortSignal): Promise<void>;
  runCommand(name: string, argument: string): Promise<void>;
  /** Returns the completions of the word before the cursor, and that word. */
  complete(textBeforeCursor: string, textAfterCursor: string): Promise<[string[], string]>;
}

/** The prompt accepts no input during a completion. A slower lookup is ready for a later Tab. */
const COMPLETION_TIMEOUT_MS = 3000;
const COMMAND_LINE = /^\s*(?:(\.\w+)\s*(.*?)|(exit|quit|help))\s*;?\s*$/;

/** Reads statements and dot commands from the terminal until the user exits. */
export async function runReadLoop(title: string, actions: ReplActions): Promise<void> {
  const history = new History();
  const terminal: Interface = createInterface({
    input: process.stdin,
    output: process.stderr,
    history: history.read(),
    historySize: MAX_HISTORY_LINES,
    removeHistoryDuplicates: true,
    completer: async (lineStart: string): Promise<[string[], string]> =>
      !pendingInput && /^\s*\./.test(lineStart)
        ? completeDotCommand(lineStart)
        : Promise.race([
            actions.complete(pendingInput + lineStart, terminal.line.slice(lineStart.length)),
            setTimeout<[string[], string]>(COMPLETION_TIMEOUT_MS, [[], '']),
          ]),
  });
  let pendingInput = '';
  let runController: AbortController | undefined;
  let isClosed = false;
  const showPrompt = (): void => {
    terminal.setPrompt(pendingInput ? '    -> ' : 'tsudf> ');
    if (!isClosed) terminal.prompt();
  };
  terminal.on('history', (lines) => history.setReadlineEntries(lines));
  terminal.on('close', () => (isClosed = true));
  terminal.on('SIGINT', () => {
    if (runController) return runController.abort();
    history.save(pendingInput);
    pendingInput = '';
    terminal.write(null, { ctrl: true, name: 'e' });
    terminal.write(null, { ctrl: true, name: 'u' });
    showPrompt();
  });

  console.error(`${title}. Type .help for help.`);
  showPrompt();
  for await (const line of terminal) {
    const [, dotName, argument = '', bareName] =
      (!pendingInput && COMMAND_LINE.exec(line.toLowerCase())) || [];
    const command = dotName ?? bareName;
    if (command && /^\.?(exit|quit)$/i.test(command)) break;
    runController = new AbortController();
    const text = `${pendingInput}${line}\n`;
    const script = command ? [] : parseScript(text);
    pendingInput = script.at(-1)?.isTerminated === false ? text : '';
    if (!pendingInput) history.save(text);
    if (command) await actions.runCommand(command, argument).catch(printError);
    else if (!pendingInput) await actions.run(script, runController.signal).catch(printError);
    runController = undefined;
    showPrompt();
  }
  terminal.close();
}
