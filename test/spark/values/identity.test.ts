import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { generateSamples, leafTypes, nestedTypes, toNullable } from '../../support/samples.ts';
import {
  createParquetView,
  collectFirstColumn,
  createTestDirectory,
  registerSource,
  openFileSession,
} from '../../support/spark.ts';

const spark = await openFileSession();
const directory = createTestDirectory();
const ROW_COUNT = 24;
const TYPES_PER_QUERY = 8;

const types = [...leafTypes, ...(await generateSamples(nestedTypes, 26))].map(toNullable);
const groups = Object.values(Object.groupBy(types, (_, i) => Math.floor(i / TYPES_PER_QUERY)));

/**
 * Formats `value` with only JavaScript's built-in formatting. The worker runs this function too.
 */
function render(value, print = inspect) {
  const toPlainValue = (part) => {
    if (part === null || typeof part !== 'object') return part;
    if (part instanceof Uint8Array) return { bytes: part.toHex() };
    if (Array.isArray(part)) return part.map(toPlainValue);
    if (part instanceof Map) return { map: [...part].map(toPlainValue) };
    if (part.toString !== Object.prototype.toString && typeof part.toString === 'function') {
      return { [part[Symbol.toStringTag] ?? 'Decimal']: `${part}` };
    }
    return {
      fields: Object.entries(part)
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(toPlainValue),
    };
  };
  return print(toPlainValue(value), { depth: null, breakLength: Infinity });
}

function generateFunctions({ source }, i) {
  const same = `args: [${source}], returns: ${source}`;
  return `
    export const scalar${i} = udf.scalar({ ${same}, run: (value) => value });
    export const vector${i} = udf.vector({ ${same}, run: (values) => values });
    export const rendered${i} = udf.scalar({ args: [${source}], returns: t.string, run: (value) => render(value, inspect) });`;
}

test.for(
  groups.map((group) => [
    group
      .map(({ sql }) => sql)
      .join(', ')
      .slice(0, 90),
    group,
  ]),
)('values are unchanged after a round trip, and correct in JavaScript: %s', async ([, group]) => {
  const samples = await Promise.all(group.map((type) => generateSamples(type.values, ROW_COUNT)));
  const formatList = (format) => group.map((_, i) => format(i)).join(', ');
  await registerSource(
    spark,
    `import { inspect } from 'node:util'; import { t, udf } from 'tsudf';
      ${render.toString().replace(/print = [^)]*\)/, 'print)')} ${group.map(generateFunctions).join('')}`,
  );
  for (const [i, { sql }] of group.entries()) {
    await spark.query(`CREATE OR REPLACE TEMPORARY FUNCTION inline${i}(v ${sql}) RETURNS ${sql}
        LANGUAGE TYPESCRIPT AS $$ return v $$`);
  }
  const formatCases = (i) => samples[i].map(({ sql }, row) => `WHEN ${row} THEN ${sql}`).join(' ');
  const inputQuery = `SELECT id, ${formatList((i) => `CASE id ${formatCases(i)} END AS c${i}`)} FROM range(0, ${ROW_COUNT}, 1, 1)`;
  await createParquetView(spark, 'columns', inputQuery, directory);
  const original = (await spark.query(`SELECT ${formatList((i) => `c${i}`)} FROM columns`)).map(
    Object.values,
  );

  for (const input of ['columns', '(SELECT /*+ REPARTITION(1) */ * FROM columns)']) {
    const calls = ['c#', 'scalar#(c#)', 'vector#(c#)', 'inline#(c#)', 'rendered#(c#)'];
    const list = calls.map((call) => formatList((i) => call.replaceAll('#', i))).join(', ');
    const rows = (await spark.query(`SELECT ${list} FROM ${input}`)).map(Object.values);
    const getRendered = (row) => samples.map((values) => render(values[row].js));
    expect(rows).toEqual(
      original.map((row, n) => [...row, ...row, ...row, ...row, ...getRendered(n)]),
    );
  }
});

test.for(types.slice(0, leafTypes.length))(
  '$sql is unchanged as a literal, in a column and in a lambda',
  async (type) => {
    const literals = (await generateSamples(type.values, 4)).map(({ sql }) => sql);
    await registerSource(spark, `import { t, udf } from 'tsudf'; ${generateFunctions(type, '')}`);
    const toText = (value) =>
      type.sql.startsWith('GEO') ? `hex(st_asbinary(${value}))` : `string(${value})`;
    const same = (value) => `${toText(`scalar(${value})`)} <=> ${toText(value)}`;
    const sql = `SELECT ${literals.map(same).join(' AND ')} AND ${same('v')}
    AND forall(array(v), e -> ${same('e')})
    FROM (SELECT CASE id ${literals.map((v, i) => `WHEN ${i} THEN ${v}`).join(' ')} END AS v FROM range(0, 4, 1, 1))`;
    expect(await collectFirstColumn(spark.query(sql))).toEqual([true, true, true, true]);
  },
);
