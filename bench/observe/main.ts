// Measures the overhead of statistics and of CPU profiling. Pass `statistics` or `profiling` for
// one.
import { buildBundle } from '../../src/bundler/index.ts';
import { measureProfiling } from './profiling.ts';
import { measureStatistics } from './statistics.ts';

const [only] = process.argv.slice(2);
const bundle = await buildBundle(new URL('functions.ts', import.meta.url));

if (only !== 'profiling') {
  console.log('Statistics, in the worker alone');
  console.table(await measureStatistics(bundle, 15));
}
if (only !== 'statistics') {
  console.log('CPU profiling, in whole queries');
  console.table(await measureProfiling(bundle, 24));
}
