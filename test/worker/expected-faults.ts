// The phrases that each faulty function's error must contain, from the worker and through Spark.
import { readFileSync } from 'node:fs';
import { FIXTURE } from './requests.ts';

const lines = readFileSync(FIXTURE, 'utf8').split('\n');

/** Returns "file:line" for the fixture's line that ends in the comment `name`. */
export function findFixtureLine(name: string): string {
  return `functions.ts:${lines.findIndex((line) => line.endsWith(`// ${name}`)) + 1}`;
}

const ARGUMENTS = "\nArguments: '";

export const STALLS: Record<string, string[]> = {
  loop_forever: [
    'finished no row',
    'spark.tsudf.stallTimeout',
    findFixtureLine('loop_forever'),
    ARGUMENTS,
  ],
  backtrack_forever: ['finished no row', findFixtureLine('backtrack_forever'), ARGUMENTS],
  never_resolve: ['finished no row', 'a promise', ARGUMENTS],
};

export const FAULTS: Record<string, string[]> = {
  leak_objects: ['ran out of memory', 'spark.tsudf.worker.memory'],
  leak_map: ['ran out of memory'],
  leak_buffers: ['ran out of memory'],
  recurse_forever: ['Maximum call stack', findFixtureLine('recurse_forever')],
  exit_process: ['process.exit(3)', findFixtureLine('exit_process'), ARGUMENTS],
  throw_null: ['threw null'],
  throw_uncaught: ['SyntaxError', 'unhandled exception', findFixtureLine('throw_uncaught')],
  reject_unhandled: ['no handler', 'unhandled rejection', findFixtureLine('reject_unhandled')],
  fail_in_setup: ['no database', findFixtureLine('fail_in_setup')],
};
