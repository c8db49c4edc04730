import Big from 'big.js';
import { InvalidArgumentError } from 'commander';
import type { Parameter } from '../client/index.ts';

export type NamedParameters = Record<string, Parameter>;

/**
 * Adds `name=text` or `name:=json` to `previous`. The type is never guessed from the text, since
 * `01234` and `true` are also strings.
 */
export function parseParameter(argument: string, previous?: NamedParameters): NamedParameters {
  const [, name, isJson, text] = /^:?([\p{L}\p{N}_]+)(:?)=(.*)$/su.exec(argument) ?? [];
  if (!name) throw new InvalidArgumentError('Write it as name=text, or as name:=json.');
  return { ...previous, [name]: isJson ? parseJson(name, text!) : text! };
}

function parseJson(name: string, text: string): Parameter {
  try {
    return JSON.parse(text, (_, value, context?: { source?: string }) =>
      typeof value === 'number' ? parseNumber(context!.source!) : value,
    );
  } catch {
    throw new InvalidArgumentError(
      `The value of ${name} is not JSON. For text, write ${name}=text.`,
    );
  }
}

/** Returns a value of the type that the literal `text` has in SQL, so that no digit is lost. */
function parseNumber(text: string): Parameter {
  if (/e/i.test(text)) return Number(text);
  if (text.includes('.')) return new Big(text);
  return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
}
