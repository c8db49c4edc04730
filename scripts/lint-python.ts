// Installs ruff and runs it. With --fix, it also formats the files.
import { installPythonTool, runCommand } from './steps.ts';

const fixes = process.argv.includes('--fix');
const ruff = await installPythonTool('ruff', '0.17.9');
await runCommand(ruff, ['format', '--no-cache', '--quiet', ...(fixes ? [] : ['--check'])]);
await runCommand(ruff, ['check', '--no-cache', '--quiet', ...(fixes ? ['--fix'] : [])]);
