import { t, udf } from 'tsudf';
import { cases } from './cases.ts';

export const run_case = udf.scalar({
  args: [t.string],
  returns: t.string,
  run: async (name) => JSON.stringify(await cases[name]()),
});
