import type { ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, open, readFile, rm, writeFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { prepareClassArchive } from './class-archive.ts';
import { spawnProcessGroup } from './process-group.ts';
import { findSpark } from './find-spark.ts';
import { checkJava } from './java.ts';
import { reserveLocalhost } from './localhost.ts';
import { createLogPath, findFailureReason } from './log.ts';
import { escapeGlobPath, findProjectDirectory } from './project.ts';
import {
  LOG_CONFIGURATION,
  READY_LINE,
  type Settings,
  getServerSettings,
  formatJavaOptions,
  formatProperties,
} from './settings.ts';
import { getCatalogJar, getPluginJar } from './versions.ts';

export interface LocalSparkOptions {
  /** A Spark version such as `4.2`. The default is SPARK_HOME's, or else the latest supported. */
  version?: string;
  /** Spark settings, including static ones. */
  settings?: Settings;
  /** Added to the environment of Spark and of the functions that it runs. */
  env?: NodeJS.ProcessEnv;
  /** The base of relative paths in SQL. Tables are stored in the project that contains it. */
  cwd?: string;
  /** With `false`, Spark starts without tsudf's plugin. */
  plugin?: boolean;
  /** Aborts the startup. */
  signal?: AbortSignal;
  /** Called after Spark is installed, when its process starts. */
  onLaunch?: (version: string) => void;
}

export interface LocalSpark extends AsyncDisposable {
  /** The connection string, including the authentication token. */
  url: string;
  version: string;
  /** The driver's process id. */
  pid: number;
  logPath: string;
  /** Resolves when the server has exited, for any reason. */
  exited: Promise<void>;
  stop(): Promise<void>;
}

const SERVER_CLASS = 'tsudf.catalog.LocalServer';
const START_TIMEOUT_MS = 5 * 60 * 1000;
/** The exit code of a JVM that has shut down cleanly on SIGTERM. */
const SIGTERM_EXIT_CODE = 143;

/** Starts a Spark Connect server on loopback. It stops at the latest when this process exits. */
export async function startLocalSpark(options: LocalSparkOptions = {}): Promise<LocalSpark> {
  if (process.platform === 'win32') throw new Error('On Windows, a local Spark needs WSL.');
  const javaBuild = await checkJava({ ...process.env, ...options.env });
  const { home, version } = await findSpark(options.version);
  const jar = options.plugin === false ? undefined : getPluginJar(version);
  const catalogJarUrl = pathToFileURL(getCatalogJar()).href;
  const projectDirectory = await findProjectDirectory(options.cwd ?? '.');
  const archive = await prepareClassArchive(home, javaBuild);
  const token = randomBytes(24).toString('hex');
  const logPath = await createLogPath();
  await using log = await open(logPath, 'wx', 0o600);
  const temporaryDirectory = await mkdtemp(join(tmpdir(), 'tsudf-spark-'));
  const settings = getServerSettings(temporaryDirectory, jar, options.settings ?? {});
  const submitCommand = await prepareCommand(
    home,
    temporaryDirectory,
    settings,
    archive.javaOptions,
  );
  const applicationArguments = [
    catalogJarUrl,
    await escapeGlobPath(projectDirectory, temporaryDirectory),
    temporaryDirectory,
  ];
  const child = spawnProcessGroup([...submitCommand, ...applicationArguments], {
    temporaryDirectory,
    output: log.fd,
    env: { ...getServerEnvironment(home, token), ...options.env },
    cwd: options.cwd,
  });

  options.onLaunch?.(version);

  let port: string | undefined;
  const exited = once(child, 'exit').then(async ([code]) => {
    await archive.finalize(port !== undefined && code === SIGTERM_EXIT_CODE);
    await rm(temporaryDirectory, { recursive: true, force: true, maxRetries: 3 });
  });
  const stop = (): Promise<void> => {
    child.ref();
    child.stdin!.destroy();
    return exited;
  };
  try {
    port = await Promise.race([
      waitForPort(child, logPath, options.signal),
      waitForRejection(exited),
    ]);
  } catch (error) {
    await stop();
    throw error;
  }
  // The server must not keep this process alive. Its process group terminates when this one exits.
  child.unref();
  (child.stdin as Socket).unref();
  const url = `sc://${await reserveLocalhost(Number(port), exited)}:${port}/;token=${token}`;
  return { url, version, pid: child.pid!, logPath, exited, stop, [Symbol.asyncDispose]: stop };
}

function waitForRejection(promise: Promise<unknown>): Promise<never> {
  return new Promise((_, reject) => promise.catch(reject));
}

async function prepareCommand(
  home: string,
  temporaryDirectory: string,
  settings: Settings,
  javaOptions: string[],
): Promise<string[]> {
  const logConfiguration = join(temporaryDirectory, 'log4j2.properties');
  const properties = join(temporaryDirectory, 'spark.properties');
  const logOption = `-Dlog4j2.configurationFile=${pathToFileURL(logConfiguration)}`;
  const defaultJavaOptions = formatJavaOptions([...javaOptions, logOption]);
  await writeFile(logConfiguration, LOG_CONFIGURATION);
  await writeFile(
    properties,
    formatProperties({ 'spark.driver.defaultJavaOptions': defaultJavaOptions, ...settings }),
    { mode: 0o600 },
  );
  const flags = ['--class', SERVER_CLASS, '--properties-file', properties, '--load-spark-defaults'];
  return [join(home, 'bin', 'spark-submit'), ...flags];
}

function getServerEnvironment(home: string, token: string): NodeJS.ProcessEnv {
  const locale = process.env.LC_ALL || process.env.LC_CTYPE || process.env.LANG || '';
  return {
    ...process.env,
    // The worker uses this process's Node binary, even if that is not on the PATH.
    PATH: [dirname(process.execPath), process.env.PATH].join(delimiter),
    // In the C locale, the JVM cannot open a path with a character outside ASCII.
    ...(/^(C|POSIX|)$/.test(locale) && { LC_ALL: 'C.UTF-8' }),
    SPARK_HOME: home,
    SPARK_SCALA_VERSION: '2.13',
    SPARK_LOCAL_IP: '127.0.0.1',
    SPARK_CONNECT_AUTHENTICATE_TOKEN: token,
    // With these, spark-submit would act as a client.
    SPARK_REMOTE: undefined,
    SPARK_CONNECT_MODE: undefined,
  };
}

async function waitForPort(
  child: ChildProcess,
  logPath: string,
  signal: AbortSignal | undefined,
): Promise<string> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (Date.now() < deadline) {
    signal?.throwIfAborted();
    const hasExited = child.exitCode !== null || child.signalCode !== null;
    const log = await readFile(logPath, 'utf8');
    if (hasExited)
      throw new Error(`Spark did not start: ${findFailureReason(log)}\nIts log is ${logPath}`);
    const port = READY_LINE.exec(log)?.[1];
    if (port) return port;
    await setTimeout(50);
  }
  throw new Error(`Spark did not start within five minutes. Its log is ${logPath}`);
}
