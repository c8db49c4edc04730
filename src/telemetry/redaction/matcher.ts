// Finds the ranges of a text that contain a secret or a part of one. Strings here have a character per byte.
import { decodeBinary, type DecodedText, decodeEscapes, toByteString } from './decoders.ts';
import { FRAGMENT_LENGTH, FragmentIndex } from './fragment-index.ts';

export type OnMatch = (start: number, end: number) => void;

/** A decoded form of a text. `onMatch` takes ranges of that form. */
interface View {
  text: string;
  onMatch: OnMatch;
}

/** A shorter part of a secret, or a shorter secret in decoded bytes, would match by chance. */
const MIN_PART_LENGTH = 4;
/** For example a URL in a JSON body in a logged object. */
const MAX_ESCAPE_DEPTH = 3;
/** Three dots or an ellipsis, with the quote that `JSON.parse` and `inspect` put next to them. */
const TRUNCATION_MARK = /['"`]?(?:\.\.\.|\xe2\x80\xa6)['"`]?/g;
/** The passwords in a URL, a connection string or JSON that are too short to be fragments. */
const SHORT_PASSWORDS = [
  /:([^\s:@/]{4,27})(?:@|$)/g,
  /(?:pass(?:word|wd)?|pwd|secret|token|key|sig)["']? ?[=:] ?["']?([^\s"';&,]{4,9})(?![^\s"';&,])/gi,
  /^(.{8,9})$/gm,
];

export class SecretMatcher {
  readonly #fragments: FragmentIndex;
  /** Values that are shorter than a fragment. They match only whole. */
  readonly #shortValues: string[];
  readonly #prefixes = new Set<string>();
  readonly #suffixes = new Set<string>();
  /** The scheme and host of each secret that is a URL. Other URLs share them, so they are not masked. */
  readonly #publicTexts: string[];

  constructor(secrets: readonly string[]) {
    const values = [...new Set(secrets.flatMap(listVariants))].filter(Boolean);
    this.#fragments = new FragmentIndex(values);
    this.#shortValues = values.filter(({ length }) => length < FRAGMENT_LENGTH);
    this.#publicTexts = secrets.flatMap(
      (secret) => /^\w+:\/\/[\w.:-]*\/(?=.)|^\w+:\/\/(?=[^/]*@)/.exec(secret) ?? [],
    );
    for (const value of values) {
      for (
        let length = MIN_PART_LENGTH;
        length < Math.min(FRAGMENT_LENGTH, value.length);
        length++
      ) {
        this.#prefixes.add(value.slice(0, length));
        this.#suffixes.add(value.slice(-length));
      }
    }
  }

  /** Calls `onMatch` with ranges that may overlap, in no order. */
  findMatches(text: string, onMatch: OnMatch): void {
    for (const view of listViews(text, onMatch, MAX_ESCAPE_DEPTH)) {
      this.#search(view, 1);
      const binary = toView(decodeBinary(view.text), view.onMatch);
      for (const inner of listViews(binary.text, binary.onMatch, 1))
        this.#search(inner, MIN_PART_LENGTH);
    }
  }

  #search({ text, onMatch }: View, minValueLength: number): void {
    this.#findFragments(text, onMatch);
    this.#findShortValues(text, onMatch, minValueLength);
    this.#findTruncated(text, onMatch);
  }

  #findFragments(text: string, onMatch: OnMatch): void {
    const lastOffset = text.length - FRAGMENT_LENGTH;
    for (let offset = 0; offset <= lastOffset; offset++) {
      if (!this.#fragments.mayHavePair(text, offset + FRAGMENT_LENGTH - 2)) {
        // Every fragment that includes this pair is ruled out.
        offset += FRAGMENT_LENGTH - 2;
        continue;
      }
      const start = offset;
      while (offset <= lastOffset && this.#fragments.has(text, offset)) offset++;
      if (offset === start) continue;
      const end = offset - 1 + FRAGMENT_LENGTH;
      const match = text.slice(start, end);
      if (!this.#publicTexts.some((publicText) => publicText.includes(match))) onMatch(start, end);
    }
  }

  #findShortValues(text: string, onMatch: OnMatch, minLength: number): void {
    for (const value of this.#shortValues) {
      if (value.length < minLength) continue;
      for (let start = -1; (start = text.indexOf(value, start + 1)) >= 0;)
        onMatch(start, start + value.length);
    }
  }

  /** Finds the start of a secret before a truncation mark, and the end of one after it. */
  #findTruncated(text: string, onMatch: OnMatch): void {
    for (const { 0: mark, index: end } of text.matchAll(TRUNCATION_MARK)) {
      const start = end + mark.length;
      if (!this.#fragments.mayHavePair(text, end - 2) && !this.#fragments.mayHavePair(text, start))
        continue;
      for (let length = MIN_PART_LENGTH; length < FRAGMENT_LENGTH; length++) {
        if (length <= end && this.#prefixes.has(text.slice(end - length, end)))
          onMatch(end - length, end);
        if (start + length <= text.length && this.#suffixes.has(text.slice(start, start + length)))
          onMatch(start, start + length);
      }
    }
  }
}

/** Returns `text`, and each distinct result of decoding up to `maxDepth` layers of escapes in it. */
function listViews(text: string, onMatch: OnMatch, maxDepth: number): View[] {
  const views: View[] = [{ text, onMatch }];
  for (let depth = 0, layerStart = 0; depth < maxDepth; depth++) {
    const layer = views.slice(layerStart);
    layerStart = views.length;
    for (const view of layer) {
      for (const decoded of decodeEscapes(view.text)) {
        if (views.every((other) => other.text !== decoded.text))
          views.push(toView(decoded, view.onMatch));
      }
    }
  }
  return views;
}

function toView(decoded: DecodedText, onMatch: OnMatch): View {
  return {
    text: decoded.text,
    onMatch: (start, end) => onMatch(decoded.locate(start)[0], decoded.locate(end - 1)[1]),
  };
}

/** Returns the byte strings that represent `secret` in a decoded text. */
function listVariants(secret: string): string[] {
  const passwords = SHORT_PASSWORDS.flatMap((pattern) =>
    Array.from(secret.matchAll(pattern), (match) => match[1]!),
  );
  return [secret, secret.trim(), ...passwords].flatMap((value) => {
    const bytes = toByteString(value);
    return [
      bytes,
      // A form encodes a space as a plus sign, and `btoa` encodes Latin-1.
      bytes.replaceAll(' ', '+'),
      /[\u0100-\uffff]/.test(value) ? bytes : value,
      // A URL leaves the percent escapes that a secret already has, so decoding changes those too.
      ...decodeEscapes(bytes).map(({ text }) => text),
      decodeKey(value),
    ];
  });
}

/** Returns the bytes of a secret that is itself hex or base64, or else an empty string. */
function decodeKey(secret: string): string {
  if (secret.length < 2 * FRAGMENT_LENGTH || /[^\w+/=-]/.test(secret)) return '';
  const bytes = Buffer.from(secret, /[^\da-f]/i.test(secret) ? 'base64' : 'hex').toString('latin1');
  return bytes.length < FRAGMENT_LENGTH ? '' : bytes;
}
