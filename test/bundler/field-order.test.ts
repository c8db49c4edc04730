import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { compileBundle } from '../../src/bundler/index.ts';
import { decodeSchema } from '../../src/arrow/index.ts';
import { t, udf } from '../../src/sdk/index.ts';
import { readDescription } from '../../src/modules/index.ts';
import { callBundle } from './support.ts';

const unordered = { total: t.int, '2024': t.int };
const run = () => [];

test.each([
  ['struct', () => t.struct(unordered)],
  ['returns', () => udf.table({ args: [], returns: unordered, run })],
  ['input', () => udf.partition({ input: unordered, returns: { n: t.int }, run })],
  [
    'constants',
    () => udf.scalar({ args: [], returns: t.int, constants: unordered, setup: () => run }),
  ],
])('an integer name in %s needs t.ordered', (subject, define) => {
  expect(define).toThrow(new RegExp(`${subject} has the name '2024'.*t\\.ordered`));
});

test.each([[['2024']], [['b', '01', '-1', '1.5', '4294967295']]])(
  'the names %j keep their order',
  (names) => {
    const { spec } = t.struct(Object.fromEntries(names.map((name) => [name, t.int])));
    expect(spec.fields.map(({ name }) => name)).toEqual(names);
  },
);

test('t.ordered rejects a repeated name and an object, and a copy of it has no order', () => {
  const entries = [
    ['a', t.int],
    ['1', t.int],
  ];
  expect(() => t.ordered([...entries, entries[0]])).toThrow('the name a twice');
  expect(() => t.ordered(unordered)).toThrow('[name, type] pairs');
  expect(() => t.struct({ ...t.ordered(entries) })).toThrow('t.ordered');
});

test('a stored bundle keeps the order in its header, and a new build is still checked', async () => {
  const stored = readFileSync(new URL('stored/integer-names-1.txt', import.meta.url));
  const [{ type }] = decodeSchema(readDescription(stored).functions[0].results);
  expect(type.fields.map(({ name }) => name)).toEqual(['2023', '2024', 'total']);
  expect(await callBundle(await compileBundle(stored, { sourceName: 'stored' }))).toEqual({
    total: 3,
    2024: 2,
    2023: 1,
  });
  const source = `import { t } from 'tsudf'; t.struct({ total: t.int, 2024: t.int });`;
  await expect(compileBundle(source, { sourceName: 'new.ts' })).rejects.toThrow(
    /new.ts:1.*t\.ordered/,
  );
});
