import { type Format, FORMATS } from '../output/formats.ts';

/** What the prompt's own commands change. */
export interface PromptState {
  format: Format;
  maxRowCount: number | undefined;
  reload(): Promise<void>;
}

const DOT_COMMANDS = ['.exit', '.format', '.help', '.limit', '.reload'];
const ARGUMENTS_BY_COMMAND: Record<string, readonly string[]> = {
  '.format': FORMATS,
  '.limit': ['off'],
};

const HELP = `End a statement with a semicolon. Tab completes a name. Ctrl-C stops a query or clears the input.
.format NAME  print rows as ${FORMATS.join(', ')}
.limit COUNT  print at most COUNT rows of a result, or all of them with '.limit off'
.reload       register the modules again, after an edit
.exit         exit, like Ctrl-D`;

/** `name` and `argument` are in lower case. Without an argument, a setting's command prints its value. */
export async function runDotCommand(
  name: string,
  argument: string,
  state: PromptState,
): Promise<void> {
  if (name === '.reload') await state.reload();
  else if (name === '.format' && argument) state.format = parseFormat(argument);
  else if (name === '.format') console.error(state.format);
  else if (name === '.limit' && argument) state.maxRowCount = parseRowLimit(argument);
  else if (name === '.limit') console.error(state.maxRowCount ?? 'off');
  else console.error(HELP);
}

/** Returns the completions of the last word of `text`, which starts with a dot, and that word. */
export function completeDotCommand(text: string): [names: string[], word: string] {
  const words = text.trimStart().split(/\s+/);
  const word = words.at(-1)!;
  const names =
    words.length === 1 ? DOT_COMMANDS : (ARGUMENTS_BY_COMMAND[words[0]!.toLowerCase()] ?? []);
  return [names.filter((name) => name.startsWith(word.toLowerCase())), word];
}

function parseFormat(text: string): Format {
  const format = FORMATS.find((name) => name === text);
  if (format) return format;
  throw new Error(`.format takes one of ${FORMATS.join(', ')}, not '${text}'.`);
}

function parseRowLimit(text: string): number | undefined {
  if (text === 'off') return undefined;
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new Error(`.limit takes a row count from 1 to 999999999, or off, not '${text}'.`);
}
