import { readDescription } from '../../../modules/index.ts';
import { printError } from '../../errors.ts';
import { bundleModules } from '../../bundle-modules.ts';
import { checkTypes } from './type-check.ts';

/** Reports the errors of all `modules`, and does not stop at the first. */
export async function runCheck(modules: string[]): Promise<void> {
  for (const module of modules) {
    const inputs = Promise.withResolvers<string[]>();
    const [bundle, types] = await Promise.allSettled([
      bundleModules([module], { onInputs: inputs.resolve }).finally(() => inputs.resolve([])),
      inputs.promise.then((paths) => checkTypes(module, paths)),
    ]);
    const failures = [bundle, types].filter((result) => result.status === 'rejected');
    for (const { reason } of failures) printError(reason);
    if (bundle.status === 'rejected' || failures.length > 0) {
      process.exitCode = 1;
      continue;
    }
    const names = readDescription(bundle.value[0]!).functions.map(({ name }) => name);
    console.log(`${module}: no errors in ${names.join(', ')}`);
  }
}
