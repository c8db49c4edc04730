// Each case uses a package in a way that fails once the package is compiled into a single file.
import { once } from 'node:events';
import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import dayjs from 'dayjs';
import figlet from 'figlet';
import { find } from 'geo-tz';
import geoip from 'geoip-country';
import { JSDOM } from 'jsdom';
import { parse } from 'jsonc-parser';
import knex from 'knex';
import moment from 'moment';
import pino from 'pino';
import protobuf from 'protobufjs';
import sharp from 'sharp';
import initSqlJs from 'sql.js';

const PDF = `%PDF-1.1
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents 4 0 R
  /Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 35>> stream
BT /F1 12 Tf 10 50 Td (Hello) Tj ET
endstream endobj
trailer <</Root 1 0 R>>`;

export const cases = {
  protobufjs() {
    const { root } = protobuf.parse('syntax = "proto3"; message M { int64 id = 1; }');
    return String(root.lookupType('M').decode(Uint8Array.fromHex('08818080808080808010')).id);
  },
  'jsonc-parser': () => parse('{ /* comment */ "a": [1, 2,] }'),
  async 'pdfjs-dist'() {
    const { getDocument } = await import('pdfjs-dist/legacy/build/pdf.mjs');
    const data = new TextEncoder().encode(PDF);
    const page = await (await getDocument({ data, verbosity: 0 }).promise).getPage(1);
    return (await page.getTextContent()).items.map(({ str }) => str);
  },
  figlet: () => figlet.textSync('ts', { font: 'Ghost' }),
  'geoip-country': () => geoip.lookup('8.8.8.8').country,
  'geo-tz': () => find(47.65, -122.35),
  async pino() {
    const destination = join(mkdtempSync(join(tmpdir(), 'pino-')), 'log');
    const options = { destination, ignore: 'time,pid,hostname', colorize: false };
    const transport = pino.transport({ target: 'pino-pretty', options });
    await once(transport, 'ready');
    pino(transport).info('hello');
    transport.ref();
    transport.end();
    await once(transport, 'close');
    return readFileSync(destination, 'utf8');
  },
  knex: () => knex({ client: 'pg' })('users').where({ id: 1 }).toSQL().toNative().sql,
  async sharp() {
    const create = { width: 8, height: 8, channels: 3, background: '#336699' } as const;
    const png = await sharp({ create }).png().toBuffer();
    return [...(await sharp(png).resize(1, 1).raw().toBuffer())];
  },
  jsdom() {
    const { window } = new JSDOM('<b>text</b><div></div>');
    return window.getComputedStyle(window.document.querySelector('div')).display;
  },
  async dayjs(locale = 'de') {
    await import(`dayjs/locale/${locale}.js`);
    return dayjs('2024-03-15').locale(locale).format('MMMM');
  },
  moment: () => moment.utc('2024-03-15').locale('fr').format('MMMM'),
  'sql.js': async () => new (await initSqlJs()).Database().exec('SELECT 6 * 7')[0].values,
};
