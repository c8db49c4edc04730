/** A line of a V8 stack trace that has a source position. */
export interface StackFrame {
  /** The whole line, as V8 formatted it. */
  text: string;
  /** The function's name, or '' if it has none. */
  symbol: string;
  file: string;
  line: number;
}

// User code controls the text, so each repetition is bounded to keep the search linear.
const FRAME =
  /^ +at (?:async )?(?:(.{1,256}?) \((.{1,1024}):(\d{1,9}):\d+\)|(.{1,1024}):(\d{1,9}):\d+)$/gm;

/** Parses the frames of an error, innermost first, after applying `transform` to their text. */
export function parseStack(
  { message, stack }: { message: string; stack?: string | undefined },
  transform: (text: string) => string,
): IteratorObject<StackFrame> {
  // The message may quote another stack, or data that looks like one.
  const text = typeof stack === 'string' ? transform(stack.replace(message, '')) : '';
  return text.matchAll(FRAME).map(([text, symbol = '', file, line, bareFile, bareLine]) => ({
    text,
    symbol,
    file: file ?? bareFile!,
    line: Number(line ?? bareLine),
  }));
}

/** Returns the name of the error's class if that class inherits the `name` "Error". */
export function getErrorName({ name, constructor }: Error): string {
  return name === 'Error' ? constructor?.name || name : name;
}
