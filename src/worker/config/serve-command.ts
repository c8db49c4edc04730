// Declares `tsudf serve`, for the command line and for the worker in the plugin's jar.
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Address } from './settings.ts';
import { MAX_TIMER_MS } from '../timeout.ts';
import type { ServeOptions } from './resolve-settings.ts';
import { parseDurationMs } from './units.ts';

export function addServeCommand(program: Command): void {
  const command = program
    .command('serve')
    .description('run the worker, as a sidecar or a remote server')
    .argument('[modules...]', 'source files or bundles whose functions every session gets')
    .hook('preAction', parseBooleanVariables)
    .action(async (modules: string[], options: ServeOptions) =>
      (await import('../supervisor/supervisor.ts')).runWorker(modules, options),
    );
  for (const option of createOptions()) command.addOption(option);
}

function createOptions(): Option[] {
  return [
    createOption('--listen <address>', 'unix:PATH or HOST:PORT', parseAddress),
    createOption(
      '--socket-mode <mode>',
      'the permissions of a Unix socket (default: 600)',
      parseMode,
    ),
    createOption(
      '--token-file <file>',
      'the bearer token that clients must send; required for TCP',
    ),
    createOption('--tls-cert <file>', "the server's certificate chain, in PEM"),
    createOption('--tls-key <file>', "the server's private key, in PEM"),
    createOption(
      '--tls-client-ca <file>',
      'accept only clients with a certificate from this authority',
    ),
    createOption('--network-encrypts', 'allow TCP off loopback without TLS, as in a service mesh'),
    createOption('--served-only', 'reject uploaded code, and run only the modules named here'),
    createOption(
      '--memory <size>',
      'the memory budget of the worker (default: 75% of the limit)',
      parseSize,
    ),
    createOption(
      '--cores <count>',
      "the number of cores to use (default: the container's)",
      parseCount,
    ),
    createOption(
      '--processes <count>',
      'the number of server processes (default: one per 4 cores)',
      parseCount,
    ),
    createOption(
      '--max-streams <count>',
      'the maximum of concurrent streams per process (default: 256)',
      parseCount,
    ),
    createOption(
      '--idle-timeout <time>',
      'the time until an idle thread is shut down (default: 5min)',
      parseTimeout,
    ),
    createOption(
      '--max-stall-timeout <time>',
      'the maximum of spark.tsudf.stallTimeout',
      parseTimeout,
    ),
    createOption(
      '--drain-timeout <time>',
      'the time for streams to finish after SIGTERM (default: 25s)',
      parseTimeout,
    ),
    createOption('--probes <address>', 'serve /livez and /readyz over HTTP', parseAddress),
    createOption('--metrics <address>', 'serve /metrics over HTTP, for Prometheus', parseAddress),
    createOption('--log-level <level>', 'the level of the log on stderr')
      .choices(['debug', 'info', 'warn', 'error', 'silent'])
      .default('info'),
    new Option('--id <id>', 'the worker ID in the log, which Spark passes'),
    new Option(
      '--connection <path>',
      "Spark's form of --listen; the defaults become 1 core and 1g",
    ).argParser(parseConnection),
    // Only the plugin passes these, to a worker that it launches.
    new Option('--parent-stdin').hideHelp(),
    new Option('--shared-memory-dir <dir>').hideHelp(),
    new Option('--remove-at-exit <dir...>').hideHelp(),
  ];
}

/** Creates an option that an environment variable can also set: TSUDF_TOKEN_FILE for `--token-file`. */
function createOption(
  flags: string,
  description: string,
  parse?: (text: string) => unknown,
): Option {
  const option = new Option(flags, description);
  option.env(`TSUDF_${option.name().replaceAll('-', '_').toUpperCase()}`);
  return parse ? option.argParser(parse) : option;
}

/** Commander treats any value of a boolean option's variable as true, even "false". */
function parseBooleanVariables(command: Command): void {
  for (const option of command.options.filter((candidate) => candidate.isBoolean())) {
    const name = option.attributeName();
    if (command.getOptionValueSource(name) !== 'env') continue;
    const text = process.env[option.envVar!]!;
    if (!/^(true|1|false|0|)$/i.test(text)) {
      command.error(`error: ${option.envVar} must be true or false, not '${text}'.`);
    }
    command.setOptionValue(name, /^(true|1)$/i.test(text));
  }
}

function parseAddress(text: string): Address {
  const [, path] = /^unix:(?:\/\/(?=\/))?(.+)$/.exec(text) ?? [];
  if (path) return { path };
  const [, ipv6Host, host = ipv6Host, port] =
    /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(text) ?? [];
  if (host && Number(port) < 2 ** 16) return { host, port: Number(port) };
  throw new InvalidArgumentError('Use unix:PATH or HOST:PORT, such as 0.0.0.0:7070.');
}

function parseConnection(text: string): Address {
  return parseAddress(/^\d+$/.test(text) ? `localhost:${text}` : `unix:${text}`);
}

function parseMode(text: string): number {
  if (/^0?[0-7]{3}$/.test(text)) return Number.parseInt(text, 8);
  throw new InvalidArgumentError('Use three octal digits, such as 660.');
}

function parseCount(text: string): number {
  if (/^[1-9]\d{0,3}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Use an integer from 1 to 9999.');
}

/** As in Spark, the units are binary. */
function parseSize(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/i.exec(text) ?? [];
  if (!amount) throw new InvalidArgumentError('Use a size such as 512m or 4g.');
  return Math.floor(Number(amount) * 1024 ** ['', 'k', 'm', 'g', 't'].indexOf(unit.toLowerCase()));
}

function parseTimeout(text: string): number {
  const timeoutMs = parseDurationMs(text);
  if (timeoutMs && timeoutMs <= MAX_TIMER_MS) return timeoutMs;
  throw new InvalidArgumentError('Use a time such as 30s, 10min or 2h, of at most 24d.');
}
