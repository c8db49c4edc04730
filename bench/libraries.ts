// Installs the libraries of the real-work functions, and compiles the Scala UDFs.
import { hash } from 'node:crypto';
import { existsSync, globSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ROOT, runOrThrow } from '../test/support/process.ts';

export const CACHE_DIRECTORY = join(ROOT, '.cache', 'bench');
export const CONTENDERS_DIRECTORY = join(import.meta.dirname, 'contenders');
export const REAL_WORK_DIRECTORY = join(CONTENDERS_DIRECTORY, 'real-work');

/** Spark has these already. */
const PROVIDED_GROUPS = 'org.slf4j,com.fasterxml.jackson.core';

/** Returns the JVM's class path and the additions to Python's path. */
export async function installLibraries(sparkHome: string, python: string) {
  const [pom, requirements] = ['pom.xml', 'requirements.txt'].map((name) =>
    join(REAL_WORK_DIRECTORY, name),
  );
  await runOrThrow('npm', ['install', '--no-package-lock', '--prefer-offline'], {
    cwd: REAL_WORK_DIRECTORY,
  });
  const packages = await buildOnce('python', [requirements], (output) =>
    runOrThrow(python, ['-m', 'pip', 'install', '--target', output, '--requirement', requirements]),
  );
  const jars = await buildOnce('jars', [pom], (output) =>
    runOrThrow('mvn', [
      '-q',
      '-B',
      '-f',
      pom,
      'dependency:copy-dependencies',
      `-DoutputDirectory=${output}`,
      `-DexcludeGroupIds=${PROVIDED_GROUPS}`,
      `-DmarkersDirectory=${output}`,
    ]),
  );
  const sources = globSync(join(ROOT, 'spark', 'src', 'bench', '*.scala'));
  const compilerPath = [join(jars, '*'), join(sparkHome, 'jars', '*')].join(delimiter);
  const classes = await buildOnce('classes', sources, (output) =>
    runOrThrow('java', [
      '-cp',
      compilerPath,
      'scala.tools.nsc.Main',
      '-usejavacp',
      '-d',
      output,
      ...sources,
    ]),
  );
  return {
    classPath: [classes, join(jars, '*')].join(delimiter),
    pythonPath: [CONTENDERS_DIRECTORY, REAL_WORK_DIRECTORY, packages].join(delimiter),
  };
}

/** Returns the directory that `build` fills. It runs again only if a file in `inputs` changes. */
async function buildOnce(
  name: string,
  inputs: string[],
  build: (output: string) => Promise<unknown>,
): Promise<string> {
  const digest = hash('sha1', Buffer.concat(inputs.map((path) => readFileSync(path))));
  const directory = join(CACHE_DIRECTORY, `${name}-${digest}`);
  if (existsSync(directory)) return directory;
  const temporaryDirectory = `${directory}.tmp`;
  rmSync(temporaryDirectory, { recursive: true, force: true });
  mkdirSync(temporaryDirectory, { recursive: true });
  await build(temporaryDirectory);
  renameSync(temporaryDirectory, directory);
  return directory;
}
