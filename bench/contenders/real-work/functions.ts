// Functions like those that people write. real_work.py and RealWorkContenders.scala match them.
import { Ajv } from 'ajv';
import { parsePhoneNumberWithError } from 'libphonenumber-js';
import MarkdownIt from 'markdown-it';
import { t, udf } from 'tsudf';
import { UAParser } from 'ua-parser-js';
import orderSchema from './order.schema.json' with { type: 'json' };

const textToText = { args: [t.string], returns: t.string } as const;

const getBrowserVersion = (header: string): string => new UAParser(header).getBrowser().major!;
export const browser_version = udf.scalar({ ...textToText, run: getBrowserVersion });
export const cached_browser_version = udf.scalar({
  ...textToText,
  memoize: true,
  run: getBrowserVersion,
});

export const normalize_phone = udf.scalar({
  ...textToText,
  run: (text) => parsePhoneNumberWithError(text, 'US').number,
});

const validateOrder = new Ajv().compile(orderSchema);
export const is_valid_order = udf.scalar({
  args: [t.string],
  returns: t.boolean,
  run: (json) => validateOrder(JSON.parse(json)),
});

const markdown = new MarkdownIt('commonmark');
export const render_markdown = udf.scalar({ ...textToText, run: (text) => markdown.render(text) });

const LOG_LINE = /^(\S+) \S+ \S+ \[[^\]]+\] "(\w+) (\S+) [^"]+" (\d+) (\d+)$/;
export const parse_log = udf.scalar({
  args: [t.string],
  returns: t.struct({
    host: t.string,
    method: t.string,
    path: t.string,
    status: t.int,
    size: t.int,
  }),
  run(line) {
    const [, host, method, path, status, size] = LOG_LINE.exec(line)!;
    return { host, method, path, status: Number(status), size: Number(size) };
  },
});

export const clean_name = udf.scalar({
  ...textToText,
  run: (name) =>
    name
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .replace(/[^a-z]+/g, ' ')
      .trim(),
});

const GEOHASH_DIGITS = '0123456789bcdefghjkmnpqrstuvwxyz';
export const geohash = udf.scalar({
  args: [t.double, t.double],
  returns: t.string,
  run(latitude, longitude) {
    const y = Math.floor(((latitude + 90) / 180) * 2 ** 20);
    const x = Math.floor(((longitude + 180) / 360) * 2 ** 20);
    let hash = '';
    for (let bit = 0, digit = 0; bit < 40; bit++) {
      digit = (digit << 1) | (((bit % 2 === 0 ? x : y) >> (19 - (bit >> 1))) & 1);
      if (bit % 5 === 4) hash += GEOHASH_DIGITS[digit & 31];
    }
    return hash;
  },
});
