import { t, udf } from 'tsudf';

const WORD = /[\p{L}\p{M}\p{N}]+(?:['’]\p{L}+)*/gu;
const ACCENT = /(?<=\p{Script=Latin})\p{M}+|['’]/gu;

export const slug = udf.scalar({
  comment: 'A title in lower case, without accents or punctuation, for use in a URL',
  args: [t.string.named('title'), t.string.named('sep').default('-')],
  returns: t.string,
  run(title, sep) {
    const unaccented = title.toLowerCase().normalize('NFD').replace(ACCENT, '').normalize();
    return unaccented.match(WORD)?.join(sep) ?? '';
  },
});

export const words = udf.table({
  comment: 'A row for each word of a text, numbered from 0',
  args: [t.string.named('text')],
  returns: { position: t.int, word: t.string },
  *run(text) {
    let position = 0;
    for (const word of text.match(WORD) ?? []) yield { position: position++, word };
  },
});
