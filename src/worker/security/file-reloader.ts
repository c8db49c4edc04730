import { readFileSync, statSync } from 'node:fs';
import { log } from '../log.ts';

/**
 * Returns a function that rereads the files in `pathsByFlag` and returns `parse` of their contents.
 * Invalid contents throw now. Later they log a warning and yield the previous value, since a file
 * may be partly written. The value keeps its identity as long as the files are unchanged.
 */
export function createFileReloader<T>(
  pathsByFlag: Record<string, string>,
  parse: (contents: Buffer[]) => T,
): () => T {
  const paths = Object.values(pathsByFlag);
  const readAll = (): Buffer[] =>
    Object.entries(pathsByFlag).map(([flag, path]) => readFlagFile(flag, path));
  let contents = readAll();
  let value = parse(contents);
  let lastMessage: string | undefined;
  // A pipe can be read only once, and reading it again could block.
  if (!paths.every((path) => statSync(path).isFile())) return () => value;
  return () => {
    try {
      const newContents = readAll();
      if (newContents.every((bytes, index) => bytes.equals(contents[index]!))) return value;
      contents = newContents;
      value = parse(newContents);
      lastMessage = undefined;
      log.info(`Reloaded ${Object.keys(pathsByFlag).join(', ')}.`);
    } catch (error) {
      const message = (error as Error).message;
      if (message !== lastMessage) log.warn(`The previous credentials stay in use. ${message}`);
      lastMessage = message;
    }
    return value;
  };
}

function readFlagFile(flag: string, path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (cause) {
    throw new Error(`Cannot read ${flag}: ${(cause as Error).message}`, { cause });
  }
}
