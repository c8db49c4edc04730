import { isContinuationByte } from '../../common/index.ts';
import { toByteString } from './decoders.ts';
import { SecretMatcher } from './matcher.ts';

/** Replaces the secrets in `text` with "[secret]". */
export type Redact = (text: string) => string;

const MASK = '[secret]';
/** Bounds the time for one text. Logs and errors keep far fewer characters than this. */
const MAX_TEXT_CHARS = 128 * 1024;
const MAX_CACHED_CHARS = 1024;
const MAX_CACHED_TEXTS = 1024;
/** `JSON.parse` also quotes the single character at which it stopped. */
const JSON_TOKEN = /Unexpected token '.', (?=.{0,24}\[secret\])/gs;

/** Returns a function that masks `secrets`, whole or in part, plain or encoded. */
export function createRedact(secrets: Iterable<string>): Redact {
  const values = [...secrets].filter(Boolean);
  if (values.length === 0) return (text) => text;
  // The matcher is built on first use, since most tasks neither log nor fail.
  let matcher: SecretMatcher | undefined;
  // Logger names, error classes and many messages repeat.
  const cache = new Map<string, string>();
  return (text) => {
    const mask = (part: string): string =>
      maskSecrets(part, (matcher ??= new SecretMatcher(values)));
    if (text.length > MAX_TEXT_CHARS) return mask(`${text.slice(0, MAX_TEXT_CHARS)}…`);
    if (text.length > MAX_CACHED_CHARS) return mask(text);
    if (cache.size === MAX_CACHED_TEXTS) cache.clear();
    return cache.getOrInsertComputed(text, mask);
  };
}

function maskSecrets(text: string, matcher: SecretMatcher): string {
  const bytes = toByteString(text);
  const ranges: [start: number, end: number][] = [];
  matcher.findMatches(bytes, (start, end) => {
    // A range that splits a character is widened to all of its bytes.
    while (isContinuationByte(bytes.charCodeAt(start))) start--;
    while (isContinuationByte(bytes.charCodeAt(end))) end++;
    if (start < end) ranges.push([start, end]);
  });
  if (ranges.length === 0) return text;
  let masked = '';
  let position = -1;
  for (const [start, end] of ranges.sort(([left], [right]) => left - right)) {
    if (start > position) masked += bytes.slice(Math.max(position, 0), start) + MASK;
    position = Math.max(position, end);
  }
  const decoded = Buffer.from(masked + bytes.slice(position), 'latin1').toString();
  return decoded.replace(JSON_TOKEN, 'Unexpected token in ');
}
