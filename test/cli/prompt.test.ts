import { expect, test } from 'vitest';
import { createTableFormatter } from '../../src/cli/output/table.ts';
import { completeName } from '../../src/cli/repl/completion.ts';
import { completeDotCommand } from '../../src/cli/repl/dot-commands.ts';
import { createSqlPlan, limitPlan } from '../../src/client/sql/plans.ts';

const COLUMNS = {
  orders: ['id', 'Sent_at', 'sub total', 's\x1b[2J'],
  'json.`a b.json`': ['sku'],
  'shop.stock': ['size'],
  sales: ['größe', '2024'],
};
const catalog = {
  listKeywords: async () => ['SELECT', 'SET', 'FROM'],
  listFunctions: async () => ['slug', 'range', '+'],
  listDatabases: async () => ['shop'],
  listTables: async (database) => (database ? ['stock'] : ['orders']),
  listColumns: async (table) => COLUMNS[table] ?? [],
};

test.for([
  ['se|', ['select', 'set']],
  ['SE|', ['SELECT', 'SET']],
  ['SELECT s| FROM orders', ['Sent_at', 'select', 'set', 'slug', '`sub total`']],
  ['FROM json.`a b.json` a JOIN shop.stock b\nWHERE b.|', ['size', 'sku']],
  ['SELECT i| FROM f(TABLE(orders))', ['id']],
  ['SELECT * FROM |', ['orders', 'shop']],
  ['SELECT * FROM shop.s|', ['stock']],
  ['SELECT * FROM ra|', ['range']],
  ["SELECT 'a\nse|", []],
  ['SELECT |', []],
  ['SELECT `s| FROM orders', ['`Sent_at`', '`slug`', '`sub total`']],
  ['SELECT o.`sub t| FROM orders o', ['`sub total`']],
  ['SELECT * FROM `o|', ['`orders`']],
  ['SELECT grö| FROM sales', ['`größe`']],
  ['SELECT 20| FROM sales', ['`2024`']],
  [
    'SELECT * FROM range(1, 3) r, orders o, shop.stock WHERE o.|',
    ['Sent_at', 'id', 'size', '`sub total`'],
  ],
  ['SELECT 1 IS DISTINCT FROM 2, i| FROM orders', ['id']],
  ['SELECT * FROM orders, |', ['orders', 'shop']],
  ['SELECT * FROM orders ORDER BY 1, i|', ['id']],
  ['SELECT (SELECT 1 FROM orders), i|', ['id']],
])('%j completes to %j', async ([text, expected]) => {
  const [names] = await completeName(...text.split('|'), catalog);
  expect(names).toEqual(expected);
});

test.for([
  ['.l', ['.limit']],
  ['.format v', ['vertical']],
  [' .LIMIT ', ['off']],
  ['.reload x', []],
])('the command %j completes to %j', ([text, expected]) => {
  expect(completeDotCommand(text)[0]).toEqual(expected);
});

test('a table that is wider than the terminal is printed vertically', () => {
  const fields = ['名前', 'notes'].map((name) => ({ name, type: { kind: 'string' } }));
  const format = (maxWidth) => {
    const formatter = createTableFormatter(fields, maxWidth);
    return (
      formatter.formatRows([
        ['Ann', 'first\nsecond'],
        [null, '\x1b'],
      ]) + formatter.finish()
    );
  };
  expect(format(13).split('\n')[0]).toBe('名前 │ notes');
  expect(format(12).split('\n')).toEqual([
    '── row 1 ────────────────',
    '名前  │ Ann',
    'notes │ first',
    '      │ second',
    '── row 2 ────────────────',
    '名前  │ NULL',
    'notes │ \\u001b',
    '(2 rows)',
    '',
    '',
  ]);
});

test.for([
  ['WITH a AS (SELECT 1) INSERT INTO t FROM a', 'sql'],
  ['CREATE TABLE t AS SELECT 1', 'sql'],
  ["/* first */ select 'insert'", 'limit'],
])("the prompt's row limit makes %j a plan of type %s", ([text, expected]) => {
  expect(limitPlan(createSqlPlan(text), 5).opType.value.relType.case).toBe(expected);
});
