import { randomBytes } from 'node:crypto';
import { pathToFileURL } from 'node:url';

export type Settings = Record<string, string | number | boolean>;

const PLUGIN_CLASS = 'tsudf.spark.TsudfPlugin';

/** The Connect server's logger stays at INFO, because only its log reports the chosen port. */
export const LOG_CONFIGURATION = `
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{ISO8601} %p %c{1}: %m%n%ex
logger.server.name = org.apache.spark.sql.connect.service.SparkConnectServer
logger.server.level = info
`;

export const READY_LINE = /Spark Connect server started at: \S+:(\d+)\n/;

/**
 * Returns the settings for a server that stops with its only client, or `undefined` if `address` is
 * not a local master URL such as `local[4]`. Such a server needs no timeout for abandoned queries.
 */
export function getPrivateServerSettings(address: string): Settings | undefined {
  if (!/^local(-cluster)?(\[.+\])?$/.test(address)) return undefined;
  return {
    'spark.connect.execute.manager.detachedTimeout': '365d',
    ...(address !== 'local' && { 'spark.master': address }),
  };
}

/** Returns `userSettings` with the defaults for an authenticated server on loopback. */
export function getServerSettings(
  temporaryDirectory: string,
  jar: string | undefined,
  userSettings: Settings,
): Settings {
  const prependToList = (key: string, item: string): Settings => ({
    [key]: [...new Set([item, ...String(userSettings[key] ?? '').split(',')])]
      .filter(Boolean)
      .join(','),
  });
  return {
    'spark.app.name': 'tsudf',
    'spark.master': 'local[*]',
    'spark.ui.enabled': false,
    'spark.ui.showConsoleProgress': false,
    'spark.authenticate': true,
    // Spark generates the secret itself only for a master that has no executor processes.
    ...(String(userSettings['spark.master']).startsWith('local-cluster') && {
      'spark.authenticate.secret': randomBytes(32).toString('hex'),
    }),
    'spark.driver.host': '127.0.0.1',
    'spark.driver.bindAddress': '127.0.0.1',
    'spark.connect.grpc.binding.address': '127.0.0.1',
    'spark.connect.grpc.binding.port': 0,
    'spark.connect.progress.reportInterval': '250ms',
    // No client can send a heartbeat while the computer sleeps.
    'spark.connect.session.manager.defaultSessionTimeout': -1,
    'spark.local.dir': temporaryDirectory,
    ...userSettings,
    ...(jar && prependToList('spark.jars', pathToFileURL(jar).href)),
    ...(jar && prependToList('spark.plugins', PLUGIN_CLASS)),
  };
}

/**
 * Formats `settings` as a Java properties file. As command-line arguments, secrets would be visible
 * to other users.
 */
export function formatProperties(settings: Settings): string {
  const escape = (text: string): string =>
    text.replace(/[^\w./,-]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return Object.entries(settings)
    .map(([key, value]) => `${escape(key)}=${escape(String(value))}\n`)
    .join('');
}

/** Quotes `options` for Spark's launcher, so that a path may contain spaces and quotes. */
export function formatJavaOptions(options: string[]): string {
  return options.map((option) => `"${option.replace(/["\\]/g, '\\$&')}"`).join(' ');
}
