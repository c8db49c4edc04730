// Runs the checks that precede Vitest's Spark project in `npm test`. The Scala suites leave a core
// mostly idle, so the other steps run at the same time.
import { finishSteps, runCommand } from './steps.ts';

const runScript = (name: string): Promise<void> => runCommand('npm', ['run', '--silent', name]);

async function runNodeChecks(): Promise<void> {
  for (const name of ['lint', 'typecheck', 'lint:scala']) await runScript(name);
  await runCommand(process.execPath, ['test/support/prepare.ts']);
  await runCommand('npx', ['vitest', 'run', '--project', 'unit', '--tagsFilter', '!extended']);
}

await finishSteps(runScript('test:scala'), runNodeChecks());
