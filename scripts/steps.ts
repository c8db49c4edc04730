// Uses only Node's built-in modules, since it runs before any dependency is installed.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import {
  existsSync,
  globSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { DEFAULT_SPARK_VERSION } from '../src/local-spark/versions.ts';

/** Runs a command with its output on stderr. It rejects if the command fails. */
export async function runCommand(command: string, args: string[], installHint = ''): Promise<void> {
  const child = spawn(command, args, { stdio: ['ignore', 2, 2] });
  const [exitCode] = await once(child, 'exit').catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT'
      ? new Error(`'${command}' is not on the PATH. ${installHint}`)
      : error;
  });
  if (exitCode !== 0) throw new Error(`'${command} ${args.join(' ')}' failed.`);
}

/** Waits for all steps, so that none is left running, and exits if any has failed. */
export async function finishSteps(...steps: Promise<void>[]): Promise<void> {
  const failures = (await Promise.allSettled(steps)).filter((step) => step.status === 'rejected');
  if (failures.length === 0) return;
  for (const message of new Set(failures.map(({ reason }) => reason.message)))
    console.error(message);
  process.exit(1);
}

/** The arguments that make Maven build the plugin for the Spark `version`. */
export function getMavenArguments(version: string): string[] {
  const profile = version === DEFAULT_SPARK_VERSION ? [] : [`-Pspark-${version}`];
  return ['-q', '-B', '-f', 'spark', ...profile];
}

interface Step {
  name: string;
  /** Glob patterns. */
  inputs: string[];
  output: string;
}

/** Calls `build` unless the output exists and the content of its inputs is unchanged. */
export async function runIfChanged(
  { name, inputs, output }: Step,
  build: () => Promise<void>,
): Promise<void> {
  const stampPath = `.cache/build/${name.replaceAll(' ', '-')}`;
  const digest = computeDigest(inputs);
  if (existsSync(output) && existsSync(stampPath) && readFileSync(stampPath, 'utf8') === digest)
    return;
  console.error(`Preparing the ${name}…`);
  rmSync(stampPath, { force: true });
  await build();
  mkdirSync('.cache/build', { recursive: true });
  writeFileSync(stampPath, digest);
}

/** Installs a package from PyPI into its own environment, and returns the path of its program. */
export async function installPythonTool(name: string, version: string): Promise<string> {
  const environment = `.cache/${name}-${version}`;
  const program = `${environment}/bin/${name}`;
  await runIfChanged({ name: `${name} ${version}`, inputs: [], output: program }, async () => {
    await runCommand('python3', ['-m', 'venv', '--clear', environment]);
    await runCommand(`${environment}/bin/pip`, ['install', '--quiet', `${name}==${version}`]);
  });
  return program;
}

function computeDigest(patterns: string[]): string {
  const hash = createHash('sha256');
  for (const path of globSync(patterns).sort()) {
    if (statSync(path).isFile()) hash.update(`${path}\0`).update(readFileSync(path));
  }
  return hash.digest('hex');
}
