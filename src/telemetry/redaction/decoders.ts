// Decodes the encodings in which a text may contain a secret. Decoding the text, unlike encoding the
// secret, covers every dialect, alignment and combination. Strings here have a character per byte.

type Range = [start: number, end: number];
/** Returns the range of the encoded text that produced the character at `offset` of a segment. */
type Locate = (offset: number) => Range;

export class DecodedText {
  text = '';
  readonly #segmentStarts: number[] = [];
  readonly #locators: Locate[] = [];

  append(segment: string, locate: Locate): void {
    this.#segmentStarts.push(this.text.length);
    this.#locators.push(locate);
    this.text += segment;
  }

  /** Returns the range of the encoded text that produced the character at `offset` of `text`. */
  locate(offset: number): Range {
    let [low, high] = [0, this.#segmentStarts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (this.#segmentStarts[middle]! <= offset) low = middle;
      else high = middle;
    }
    return this.#locators[low]!(offset - this.#segmentStarts[low]!);
  }
}

/** Ends each decoded run, since a run may be a truncated value. */
const RUN_END = '...';
const ESCAPE_SYNTAXES: [pattern: RegExp, decode: (escape: string) => string][] = [
  [/%[\da-f]{2}/gi, (escape) => String.fromCharCode(Number.parseInt(escape.slice(1), 16))],
  [
    /\\ud[89ab][\da-f]{2}\\u[\da-f]{4}|\\u[\da-f]{4}|\\x[\da-f]{2}|\\[ -~]/gi,
    decodeBackslashEscape,
  ],
  [/&(?:#\d{1,6}|#x[\da-f]{1,5}|amp|lt|gt|quot|apos);/gi, decodeEntity],
];
const CONTROL_CHARACTERS: Record<string, string> = {
  b: '\b',
  f: '\f',
  n: '\n',
  r: '\r',
  t: '\t',
  v: '\v',
};
const NAMED_ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };
const DIGIT_ENCODINGS = [
  {
    encoding: 'base64',
    run: /[\w+/-][\w+/\r\n-]{5,}/g,
    digit: /\S/g,
    separator: /\s/g,
    digitBits: 6,
    alignmentCount: 4,
  },
  {
    encoding: 'hex',
    run: /[\da-f][\da-f\s:-]{7,}/gi,
    digit: /\w/g,
    separator: /\W/g,
    digitBits: 4,
    alignmentCount: 2,
  },
] as const;

export function toByteString(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** Yields `text` with percent escapes, with backslash escapes and with XML entities decoded, if it has any. */
export function* decodeEscapes(text: string): Generator<DecodedText> {
  for (const [pattern, decode] of ESCAPE_SYNTAXES) {
    const output = new DecodedText();
    const copy = (start: number, end: number): void =>
      output.append(text.slice(start, end), (offset) => [start + offset, start + offset + 1]);
    let position = 0;
    for (const { 0: escape, index } of text.matchAll(pattern)) {
      copy(position, index);
      output.append(decode(escape), () => [index, index + escape.length]);
      position = index + escape.length;
    }
    if (position === 0) continue;
    copy(position, text.length);
    yield output;
  }
}

/** Returns the bytes of what could be base64, base64url, hex or a list of decimal bytes in `text`. */
export function decodeBinary(text: string): DecodedText {
  const output = new DecodedText();
  for (const format of DIGIT_ENCODINGS) {
    for (const run of text.matchAll(format.run)) appendDigits(output, run, format);
  }
  // `inspect` and `JSON.stringify` show bytes as numbers, the latter also with their indexes as keys.
  const withoutKeys = text.replace(/"\d{1,9}":/g, (key) => ' '.repeat(key.length));
  for (const run of withoutKeys.matchAll(/\d[\d\s,]{10,}/g)) {
    for (const { 0: digits, index } of run[0].matchAll(/\d+/g)) {
      const start = run.index + index;
      output.append(String.fromCharCode(Number(digits) & 0xff), () => [
        start,
        start + digits.length,
      ]);
    }
    appendRunEnd(output, run);
  }
  return output;
}

function appendDigits(
  output: DecodedText,
  run: RegExpExecArray,
  format: (typeof DIGIT_ENCODINGS)[number],
): void {
  const digits = run[0].replace(format.separator, '');
  let digitOffsets: number[] | undefined;
  // A run need not start where the encoding does, so each alignment is decoded.
  for (let skipCount = 0; skipCount < format.alignmentCount; skipCount++) {
    output.append(
      Buffer.from(digits.slice(skipCount), format.encoding).toString('latin1'),
      (offset) => {
        digitOffsets ??= Array.from(
          run[0].matchAll(format.digit),
          ({ index }) => run.index + index,
        );
        const locateBit = (bit: number): number =>
          digitOffsets![skipCount + Math.floor(bit / format.digitBits)]!;
        return [locateBit(8 * offset), locateBit(8 * offset + 7) + 1];
      },
    );
    appendRunEnd(output, run);
  }
}

function appendRunEnd(output: DecodedText, run: RegExpExecArray): void {
  const end = run.index + run[0].length;
  output.append(RUN_END, () => [end, end]);
}

function decodeBackslashEscape(escape: string): string {
  if (escape.length === 2) return CONTROL_CHARACTERS[escape[1]!] ?? escape[1]!;
  const units = escape
    .split(/\\[ux]/i)
    .slice(1)
    .map((digits) => Number.parseInt(digits, 16));
  return toByteString(String.fromCharCode(...units));
}

function decodeEntity(entity: string): string {
  const name = entity.slice(1, -1).toLowerCase();
  return NAMED_ENTITIES[name] ?? toByteString(String.fromCodePoint(Number(name.replace('#', '0'))));
}
