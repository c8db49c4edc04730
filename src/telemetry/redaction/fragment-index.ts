// A hash table of every substring of `FRAGMENT_LENGTH` bytes in the secrets. Building it and
// searching a text each take linear time, which a regular expression of long secrets does not.

/** A `JSON.parse` error quotes this many characters. Shorter fragments match ordinary words. */
export const FRAGMENT_LENGTH = 10;

export class FragmentIndex {
  readonly #corpus: string;
  /** Open addressing. A slot has 1 plus the fragment's offset in `#corpus`, or 0 if it is empty. */
  readonly #slots: Int32Array;
  /** Has 1 for each pair of adjacent bytes in the secrets. */
  readonly #pairs = new Uint8Array(2 ** 16);

  /** Each of `secrets` has one character for each byte. */
  constructor(secrets: readonly string[]) {
    this.#corpus = secrets.join('');
    this.#slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * this.#corpus.length + 16)));
    for (let offset = 0; offset + 1 < this.#corpus.length; offset++)
      this.#pairs[getPair(this.#corpus, offset)] = 1;
    let start = 0;
    for (const { length } of secrets) {
      for (let offset = start; offset + FRAGMENT_LENGTH <= start + length; offset++) {
        this.#slots[this.#findSlot(this.#corpus, offset)] = offset + 1;
      }
      start += length;
    }
  }

  /** Returns true if the fragment at `offset` of `text` is in a secret, ignoring ASCII letter case. */
  has(text: string, offset: number): boolean {
    return this.#slots[this.#findSlot(text, offset)] !== 0;
  }

  /** Returns false if no secret has the two bytes at `offset` of `text`, which is a quick test. */
  mayHavePair(text: string, offset: number): boolean {
    return this.#pairs[getPair(text, offset)] === 1;
  }

  /** Returns the slot of that fragment, or the empty slot where it belongs. */
  #findSlot(text: string, offset: number): number {
    let hash = 0;
    for (let index = 0; index < FRAGMENT_LENGTH; index++) {
      hash = Math.imul(hash ^ getFoldedCode(text, offset + index), 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    for (;;) {
      const slot = hash++ & (this.#slots.length - 1);
      const entry = this.#slots[slot]!;
      if (entry === 0 || this.#matches(entry - 1, text, offset)) return slot;
    }
  }

  #matches(corpusOffset: number, text: string, offset: number): boolean {
    for (let index = 0; index < FRAGMENT_LENGTH; index++) {
      if (getFoldedCode(this.#corpus, corpusOffset + index) !== getFoldedCode(text, offset + index))
        return false;
    }
    return true;
  }
}

function getPair(text: string, offset: number): number {
  return (getFoldedCode(text, offset) << 8) | getFoldedCode(text, offset + 1);
}

function getFoldedCode(text: string, offset: number): number {
  const code = text.charCodeAt(offset);
  return code >= 0x41 && code <= 0x5a ? code | 0x20 : code;
}
