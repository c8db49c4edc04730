// Work that people write UDFs for, with the usual library of each language.
import { createSingleCallWorkload, EVENT, TEXT, type Workload } from './workload.ts';

/** A number below `distinctCount`. Small ones are frequent, as the common values of a column are. */
const skewedIndex = (distinctCount: number) =>
  `int(pow(pmod(xxhash64(id), 1000000) / 1000000, 3) * ${distinctCount})`;

function pick(index: string, texts: string[]): string {
  return `elt(pmod(${index}, ${texts.length}) + 1, ${texts.map((text) => `'${text}'`).join(', ')})`;
}

const WEBKIT = 'AppleWebKit/537.36 (KHTML, like Gecko)';
const AGENT_INDEX = skewedIndex(3000);
const USER_AGENT = `format_string(${pick(AGENT_INDEX, [
  `Mozilla/5.0 (Windows NT 10.0; Win64; x64) ${WEBKIT} Chrome/%1$d.0.%2$d.0 Safari/537.36`,
  `Mozilla/5.0 (Linux; Android 14; Pixel 8) ${WEBKIT} Chrome/%1$d.0.%2$d.0 Mobile Safari/537.36`,
  'Mozilla/5.0 (X11; Linux x86_64; rv:%1$d.0) Gecko/20100101 Firefox/%1$d.%2$d',
  `Mozilla/5.0 (Windows NT 10.0; Win64; x64) ${WEBKIT} Chrome/%1$d.0.0.0 Safari/537.36 Edg/%1$d.0.%2$d.1`,
  'Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.%2$d Safari/605.1.15',
])}, 100 + ${AGENT_INDEX} % 37, ${AGENT_INDEX})`;

const PHONE_INDEX = skewedIndex(50_000);
const PHONE = `format_string(${pick(PHONE_INDEX, ['(415) 55%05d', '+1 212-73%05d', '+44 20 794%05d', '+49 (30) 90%05d'])}, ${PHONE_INDEX})`;

const MARKDOWN = String.raw`format_string('## Order %1$d\n\nThanks for **your order**. See [the status](https://example.com/orders/%1$d) or reply with ${'`'}help${'`'}.\n\n- %2$d items\n- *free* shipping\n\n> Delivery takes %2$d days.\n', id, id % 9)`;

const LOG_LINE = `format_string('10.%d.%d.7 - - [08/Jan/2027:10:%02d:%02d +0000] "%s /api/items/%d HTTP/1.1" %s %d',
  ${skewedIndex(200)}, id % 250, id div 60 % 60, id % 60, ${pick('hash(id)', ['GET', 'GET', 'GET', 'POST'])},
  ${skewedIndex(5000)}, ${pick('hash(id, 1)', ['200', '200', '200', '304', '404'])}, pmod(hash(id, 2), 90000))`;

const NAME_INDEX = skewedIndex(20_000);
const NAME = `concat(
  ${pick(NAME_INDEX, ['  José ', 'ANNA ', 'Zoë  ', 'john ', 'Dr. Renée ', 'Li ', 'Mary-Jane '])},
  translate(string(${NAME_INDEX}), '0123456789', 'aeilmnorst'),
  ${pick(`${NAME_INDEX} div 7`, [' Müller', ' Smith ', ' de la Peña', ' NGUYEN', ' Brown, Jr.'])})`;

export const real: Workload[] = [
  {
    name: 'user-agents',
    title: 'user agents, 3,000 distinct',
    rowCount: 6e4,
    ...createSingleCallWorkload('browser_version', USER_AGENT),
  },
  {
    name: 'phones',
    title: 'phone numbers, 50,000 distinct',
    rowCount: 15e4,
    ...createSingleCallWorkload('normalize_phone', PHONE),
  },
  {
    name: 'json-schema',
    title: 'JSON Schema',
    rowCount: 4e5,
    ...createSingleCallWorkload('is_valid_order', EVENT),
  },
  {
    name: 'markdown',
    title: 'Markdown to HTML',
    rowCount: 15e3,
    ...createSingleCallWorkload('render_markdown', MARKDOWN),
  },
  {
    name: 'log-lines',
    title: 'log lines to a STRUCT',
    rowCount: 5e5,
    ...createSingleCallWorkload('parse_log', LOG_LINE),
  },
  {
    name: 'names',
    title: 'name cleaning, 20,000 distinct',
    rowCount: 1e6,
    ...createSingleCallWorkload('clean_name', NAME),
  },
  {
    name: 'geohash',
    title: 'a hand-written geohash',
    rowCount: 1e6,
    columns: 'pmod(hash(id), 179000) / 1000 - 89 AS y, pmod(hash(id, 1), 359000) / 1000 - 179 AS x',
    query: 'SELECT @geohash(y, x) FROM input',
    baseline: 'SELECT y, x FROM input',
  },
];

export const memoized: Workload[] = [
  {
    name: 'cached-user-agents',
    title: 'user agents, 3,000 distinct, with a cache on each side',
    rowCount: 4e6,
    ...createSingleCallWorkload('cached_browser_version', USER_AGENT),
  },
  {
    name: 'cached-unique',
    title: 'unique text, with `memoize` (floor: without it)',
    rowCount: 4e6,
    ...createSingleCallWorkload('cached_tidy', TEXT),
    baseline: 'SELECT ts_tidy(x) FROM input',
    implementations: ['ts'],
  },
];
