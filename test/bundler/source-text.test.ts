import { create } from '@bufbuild/protobuf';
import { expect, test } from 'vitest';
import { compileBundle } from '../../src/bundler/index.ts';
import { encodeSchema } from '../../src/arrow/index.ts';
import { t } from '../../src/sdk/index.ts';
import { FunctionKind, SignatureSchema } from '../../src/generated/tsudf/module_pb.ts';
import { callBundle, createModuleSource } from './support.ts';

function compileInline(body, names = [], kind = FunctionKind.SCALAR) {
  const encodeStringSchema = (columns) =>
    encodeSchema(columns.map((name) => ({ name, type: t.string.spec })));
  const signature = {
    name: 'f',
    kind,
    arguments: encodeStringSchema(names),
    results: encodeStringSchema(['_0']),
  };
  return compileBundle(body, {
    sourceName: 'f.ts',
    inlineSignature: create(SignatureSchema, signature),
  });
}

test("source text may import Node's modules, and nothing from the worker's disk", async () => {
  const compile = (from) =>
    compileBundle(createModuleSource('sep', `import { sep } from '${from}';`), {
      sourceName: 'a.ts',
    });
  expect(await callBundle(await compile('node:path'))).toBe('/');
  for (const from of ['zod', './package.json', import.meta.filename]) {
    await expect(compile(from)).rejects.toThrow(`a.ts:2: Cannot import "${from}"`);
  }
});

test.each([
  ['const n: number = 4; return `${n}2` // a comment', '42'],
  [`return await Promise.resolve('42')`, '42'],
  [`const { sep } = await import('node:path'); return sep`, '/'],
  [`return 'await'`, 'await'],
  [` '4' + (2 as number); `, '42'],
  [`await Promise.resolve('42') // a comment`, '42'],
  [`['4', '2'].map((digit) => { return digit }).join('')`, '42'],
  [`function two() { return '2' } return '4' + two()`, '42'],
  [`'4' + 2; // a comment`, '42'],
  [`// first\r\n'42' /* ; */ ;; /* last */\r\n`, '42'],
  [`'42'`, '42'],
  [`'// ;'; // return`, '// ;'],
  [`\uFEFF/[;/]/.source!; // await`, '[;/]'],
  [`{ if (task()) { return '42' } }`, '42'],
  [`enum Answer { yes = '42' } return Answer.yes`, '42'],
  [`for await (const text of ['42']) return text`, '42'],
  [`const wait = async () => await 1; return typeof wait`, 'function'],
  [`return null`, null],
  [`null`, null],
  [`if (!task()) return '42'`, null],
  [`if (!task()) return '42'; console.debug()`, null],
  [`for (const text of []) if (text) return text`, null],
  [`try { return JSON.parse('{') } catch {}`, null],
  [`if (task()) return; return '42'`, null],
  [`return new Decimal('0.1').plus('0.2').toString() + task().timeZone`, '0.3UTC'],
])('the inline body %s returns %s', async (body, expected) => {
  expect(await callBundle(await compileInline(body))).toBe(expected);
});

test('an inline function that throws names its line', async () => {
  await expect(callBundle(await compileInline('\n\nreturn missing;'))).rejects.toThrow(
    'at f.ts:3: ReferenceError',
  );
});

test.each([
  ['\nreturn 1 +* 2', 'f.ts:2: Unexpected "*"\n    return 1 +* 2'],
  ['await 1;\nreturn 1 +* 2', 'f.ts:2: Unexpected "*"'],
  ['if (1) {\nreturn 1', 'f.ts:2: The code ends too soon'],
  ['', 'never returns a value'],
  ['// return 1', 'never returns a value'],
  ['const text = "return"; text + 1', 'never returns a value'],
  ['return;', 'never returns a value'],
  ['return undefined', 'never returns a value'],
  ['if (task()) return null; const text = "42"', 'never returns a value'],
  ['["42"].forEach((text) => { return text })', 'never returns a value'],
  ['console.log(1);', 'never returns a value'],
  ['function a() { return "4" }; a()', 'never returns a value'],
  ['function answer() { return "42" }', 'defines a function'],
  ['() => "42"', 'defines a function'],
  ['yield "42"', 'needs RETURNS TABLE'],
  ['if (!task()) return "0"; return\n"4" + task()', 'on the next line'],
  ['if (!task()) return "0"; String(42)', 'discarded'],
  ['if (!task()) { return "0" } else { "4" + task() }', 'discarded'],
  ['if (!task()) return "0"; const text = "42"', 'discarded'],
  ['let text = ""; if (!task()) return text; for (const digit of "42") text += digit', 'discarded'],
  ['if (!task()) return "0"; ["42"].forEach((text) => { return text })', 'discarded'],
  ['try { String(42) } catch { return "0" }', 'discarded'],
  ['switch (task().attempt) { case 0: String(42); break; default: return "0" }', 'discarded'],
  [`import fs from 'node:fs';\nreturn 1`, 'await import('],
])('the inline body %j is rejected', async (body, message) => {
  await expect(compileInline(body)).rejects.toThrow(message);
});

test.each(['for (const text of []) ({ _0: text })', 'const rows = []; rows.push({})', 'return'])(
  'the table body %j is rejected',
  async (body) => {
    await expect(compileInline(body, [], FunctionKind.TABLE)).rejects.toThrow(
      'never yields or returns',
    );
  },
);

test('a body that only throws is accepted', async () => {
  await expect(callBundle(await compileInline('throw new Error("no")'))).rejects.toThrow(
    'Error: no',
  );
});

test.each(['class', 'first name', 'a) {}'])('an argument cannot be called %s', async (name) => {
  await expect(compileInline('', [name])).rejects.toThrow(
    `The argument "${name}" needs another name`,
  );
});
