// Formats the input of a failed or stalled call for its error and its log record.
import { inspect } from 'node:util';
import { type InputText, maskCredentials, truncateText } from '../../common/index.ts';
import type { Redact } from '../../telemetry/index.ts';

export interface InputLabel {
  /** Starts the line in an error message. */
  readonly title: string;
  /** The key in a log record's context. */
  readonly contextKey: string;
}

/** One part of a call's input, such as its arguments or its group's key. */
export interface InputPart extends InputLabel {
  /** `name` is absent for an argument that has only a position. */
  readonly values: readonly { name?: string | undefined; value: unknown }[];
}

/** Converts a call's input again. It is called only after a failure or a stall. */
export type ReadInput = () => InputPart[];

const MAX_VALUE_CHARS = 200;
const MAX_PART_CHARS = 2000;
/** These limits keep far more than `MAX_VALUE_CHARS`, so that redaction sees whole secrets. */
const INSPECT_OPTIONS = {
  depth: 5,
  maxArrayLength: MAX_VALUE_CHARS,
  maxStringLength: 10 * MAX_VALUE_CHARS,
  breakLength: Infinity,
  compact: true,
};

export function formatInput(parts: readonly InputPart[], redact: Redact): InputText {
  const input: InputText = { lines: '', context: {} };
  for (const { title, contextKey, values } of parts) {
    if (values.length === 0) continue;
    const texts = values.map(({ name, value }) => {
      const prefix = name === undefined ? '' : `${name} = `;
      const masked = maskCredentials(prefix + redact(inspect(value, INSPECT_OPTIONS)));
      return truncateText(masked, prefix.length + MAX_VALUE_CHARS);
    });
    const text = truncateText(texts.join(', '), MAX_PART_CHARS);
    const previousText = input.context[contextKey];
    input.lines += `\n${title}: ${text}`;
    input.context[contextKey] = previousText === undefined ? text : `${previousText}\n${text}`;
  }
  return input;
}
