import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { type Statement, splitStatements } from '../client/index.ts';

/** A list of statements. `file` is the name of a statement's source file, if it has one. */
export type Script = (Statement & { file?: string })[];

export interface ScriptFlags {
  execute?: string[];
  file?: string[];
}

export async function loadScript({ execute, file = ['-'] }: ScriptFlags): Promise<Script> {
  if (execute) return execute.flatMap((text) => parseScript(text));
  return (await Array.fromAsync(file, readScript)).flat();
}

export function parseScript(text: string, file?: string): Script {
  // Line endings are normalized, so that a multi-line literal has the same value in a CRLF file.
  return splitStatements(text.replace(/\r\n?/g, '\n')).map((part) => ({ ...part, file }));
}

/** The `path` `-` means stdin. */
async function readScript(path: string): Promise<Script> {
  const name = path === '-' ? 'stdin' : path;
  const bytes = await (path === '-' ? buffer(process.stdin) : readFile(path)).catch((cause) => {
    const reason = cause.code === 'ENOENT' ? 'there is no such file' : cause.message;
    throw new Error(`Cannot read ${name}: ${reason}.`, { cause });
  });
  try {
    return parseScript(new TextDecoder('utf-8', { fatal: true }).decode(bytes), name);
  } catch (cause) {
    throw new Error(`${name} is not UTF-8. Save it with that encoding.`, { cause });
  }
}
