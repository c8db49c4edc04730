import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';

const MIN_JAVA_VERSION = 17;
const INSTALL_HINT = `Install Java ${MIN_JAVA_VERSION} or later (https://adoptium.net), and put it on the PATH or set JAVA_HOME.`;

/**
 * Checks the version of the `java` that Spark's scripts will run, and returns its `-version`
 * output.
 */
export async function checkJava(env: NodeJS.ProcessEnv): Promise<string> {
  const java = env.JAVA_HOME ? join(env.JAVA_HOME, 'bin', 'java') : 'java';
  const label = env.JAVA_HOME ? `${java}, from JAVA_HOME,` : "'java'";
  const { stderr } = await promisify(execFile)(java, ['-version'], { env }).catch((cause) => {
    const problem = cause.code === 'ENOENT' ? 'was not found' : 'does not run';
    throw new Error(`A local Spark needs Java, and ${label} ${problem}. ${INSTALL_HINT}`, {
      cause,
    });
  });
  // Up to Java 8 the version reads 1.8.0.
  const majorVersion = Number(/version "(?:1\.)?(\d+)/.exec(stderr)?.[1]);
  if (majorVersion < MIN_JAVA_VERSION) {
    throw new Error(
      `${label} is Java ${majorVersion}, which is too old for Spark. ${INSTALL_HINT}`,
    );
  }
  return stderr;
}
