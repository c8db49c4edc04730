/** Credentials of the Spark that launched the worker, and the paths of the worker's own. */
const SECRET_VARIABLE =
  /^(SPARK_CONNECT_AUTHENTICATE_TOKEN|_SPARK_AUTH_SECRET|SPARK_REMOTE|TSUDF_(TOKEN|TLS)_.*)$/;

/** Returns the environment of user code. Results must not depend on the host's zone or locale. */
export function createFunctionEnvironment(tempDirectory: string): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !SECRET_VARIABLE.test(name));
  const overrides = {
    TZ: 'UTC',
    LC_ALL: 'en_US.UTF-8',
    TMPDIR: tempDirectory,
    TSUDF_CACHE_DIR: tempDirectory,
  };
  return { ...Object.fromEntries(inherited), ...overrides };
}
