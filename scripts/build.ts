// Builds dist/, also in a fresh clone, and skips each step whose inputs have not changed.
//   --to-run   only what a local run needs: no declarations, and the jar for one Spark
//   --to-pack  npm's `prepare`, which runs for `npm pack` and for an install from a git URL
import { copyFileSync, existsSync, rmSync } from 'node:fs';
import { DEFAULT_SPARK_VERSION, SPARK_VERSIONS } from '../src/local-spark/versions.ts';
import { finishSteps, getMavenArguments, runCommand, runIfChanged } from './steps.ts';

const [mode] = process.argv.slice(2);
const { npm_command: npmCommand = '', npm_config_local_prefix: installPrefix } = process.env;

// npm also runs `prepare` when it installs the checkout's own dependencies, as the next step does.
const isLocalInstall = installPrefix === process.cwd() && !['pack', 'publish'].includes(npmCommand);
if (mode === '--to-pack' && isLocalInstall) process.exit();

if (Number.parseInt(process.versions.node) < 26) {
  console.error(`tsudf needs Node 26 or later, and this is ${process.version}.`);
  process.exit(1);
}

const JDK_HINT = 'Building the plugin needs Maven (https://maven.apache.org) and a JDK.';
const WORKER_ARCHIVE = 'spark/target/worker/tsudf/worker.zip';
const getBinPath = (name: string): string => `node_modules/.bin/${name}`;

await finishSteps(buildPackage());
const needsOneJar = mode === '--to-run' && !process.env.SPARK_HOME;
// Each of these steps uses about one core.
await finishSteps(
  ...(needsOneJar ? [DEFAULT_SPARK_VERSION] : SPARK_VERSIONS).map(buildPlugin),
  buildCatalog(),
  ...(mode === '--to-run' ? [] : [buildDeclarations()]),
);

async function buildPackage(): Promise<void> {
  const lockFile = 'package-lock.json';
  await runIfChanged(
    { name: 'dependencies', inputs: [lockFile], output: getBinPath('tsc') },
    () => {
      const command = existsSync('node_modules') ? ['install', '--no-save'] : ['ci'];
      return runCommand('npm', [
        ...command,
        '--include=dev',
        '--ignore-scripts',
        '--no-audit',
        '--no-fund',
      ]);
    },
  );
  const inputs = ['proto/**', 'buf*.yaml', lockFile];
  await runIfChanged({ name: 'protobuf code', inputs, output: 'src/generated' }, () =>
    runCommand('npm', ['run', '--silent', 'generate']),
  );
  await runCommand(process.execPath, ['scripts/build-package.ts']);
  const args = ['--create', '--no-manifest', '--file', WORKER_ARCHIVE, '-C', 'dist/worker', '.'];
  await runIfChanged(
    { name: 'worker archive', inputs: ['dist/worker/**'], output: WORKER_ARCHIVE },
    () => runCommand('jar', args, JDK_HINT),
  );
}

function buildDeclarations(): Promise<void> {
  const inputs = ['src/**', 'tsconfig.json'];
  return runIfChanged({ name: 'declarations', inputs, output: 'dist/types' }, () => {
    rmSync('dist/types', { recursive: true, force: true });
    return runCommand(getBinPath('tsc'), ['--emitDeclarationOnly', '--stripInternal']);
  });
}

async function buildPlugin(version: string): Promise<void> {
  const [compiled, jar] = ['spark/target', 'dist'].map(
    (directory) => `${directory}/tsudf-spark-${version}.jar`,
  ) as [string, string];
  const inputs = ['spark/pom.xml', 'spark/src/main/**', 'proto/**'];
  await runIfChanged({ name: `plugin for Spark ${version}`, inputs, output: compiled }, () => {
    // The compiler leaves the classes of deleted sources.
    rmSync(`spark/target/${version}`, { recursive: true, force: true });
    return runCommand('mvn', [...getMavenArguments(version), 'package'], JDK_HINT);
  });
  const name = `jar for Spark ${version}`;
  await runIfChanged({ name, inputs: [compiled, WORKER_ARCHIVE], output: jar }, () => {
    copyFileSync(compiled, jar);
    const args = ['--update', '--file', jar, '-C', 'spark/target/worker', 'tsudf/worker.zip'];
    return runCommand('jar', args, JDK_HINT);
  });
}

function buildCatalog(): Promise<void> {
  const [inputs, jar] = [['catalog/pom.xml', 'catalog/src/**'], 'dist/tsudf-catalog.jar'];
  return runIfChanged({ name: 'catalog', inputs, output: jar }, async () => {
    await runCommand('mvn', ['-q', '-B', '-f', 'catalog', 'package'], JDK_HINT);
    copyFileSync('catalog/target/tsudf-catalog.jar', jar);
  });
}
