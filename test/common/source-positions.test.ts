import { expect, test } from 'vitest';
import { formatSourceMapComment, parseStack, splitSourceMap } from '../../src/common/index.ts';

test('a stack is parsed into frames, without those that its message quotes', () => {
  const message = 'upstream failed\n    at quoted (other.ts:1:1)';
  const frames = ['async f (a (1).ts:3:4)', 'a (1).ts:5:6', 'Array.map (<anonymous>)'];
  const stack = [`Error: ${message}`, ...frames].join('\n    at ');
  expect(parseStack({ message, stack }, (text) => text).toArray()).toMatchObject([
    { symbol: 'f', file: 'a (1).ts', line: 3 },
    { symbol: '', file: 'a (1).ts', line: 5 },
  ]);
});

test('a position is mapped by the preceding mapping, or by the first one on its line', () => {
  // Line 1 maps column 0 to source line 1. Line 3 maps columns 2 and 6 to source lines 2 and 3.
  const payload = {
    version: 3,
    sources: ['a.ts'],
    sourcesContent: ['x\r\ny'],
    mappings: 'AAAA;;EACA,IACA',
  };
  const { code, map } = splitSourceMap(`code\n${formatSourceMapComment(payload)}`);
  const positions = [
    [2, 0],
    [3, 0],
    [3, 5],
    [3, 6],
  ];
  expect(positions.map((position) => map.findPreceding(...position)?.line)).toEqual([1, 1, 2, 3]);
  expect(positions.map((position) => map.findOnLine(...position)?.line)).toEqual([
    undefined,
    2,
    2,
    3,
  ]);
  expect([code, map.getSourceLines('a.ts'), map.getSourceLines('b.ts')]).toEqual([
    'code\n',
    ['x', 'y'],
    [],
  ]);
});
