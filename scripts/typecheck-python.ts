// Installs ty, and checks the Python package against PySpark's types and the oldest Python.
import { findSpark } from '../src/local-spark/find-spark.ts';
import { getPythonEnv } from '../test/support/startup-cache.ts';
import { installPythonTool, runCommand } from './steps.ts';

const [ty, { home }] = await Promise.all([installPythonTool('ty', '1.6.0'), findSpark()]);
process.env.PYTHONPATH = (await getPythonEnv(home)).PYTHONPATH;
// ty reads the version of Python from the project's `requires-python`.
await runCommand(ty, ['check', '--project', 'python', '--error-on-warning', 'python/src']);
