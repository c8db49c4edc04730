// The options of every command that connects to Spark.
import { Argument, type Command, InvalidArgumentError, Option } from 'commander';

const appendValue = (value: string, previous: string[] = []): string[] => [...previous, value];

export function createModulesArgument(): Argument {
  return new Argument('[module...]', 'source files or bundles that export functions').argParser(
    (path, previous?: string[]) => {
      if (/^spark\.[\w.-]+=/.test(path)) throw new InvalidArgumentError('Pass a setting with -c.');
      if (/\.sql$/i.test(path)) throw new InvalidArgumentError('Pass a script with -f.');
      if (/^\s*(select|with|show|set)\s/i.test(path) && !/\.[cm]?[jt]sx?$/i.test(path))
        throw new InvalidArgumentError('Pass SQL with -e.');
      return appendValue(path, previous);
    },
  );
}

export function createExecuteOption(): Option {
  const option = new Option('-e, --execute <sql>', 'the statements to run; may be repeated');
  return option.argParser(appendValue).conflicts('file');
}

export function createFileOption(): Option {
  return new Option('-f, --file <file>', 'a script to run; may be repeated').argParser(appendValue);
}

export function createRemoteOption(): Option {
  return new Option('--remote <url>', 'a Spark Connect server, sc://HOST:PORT (or SPARK_REMOTE)');
}

export function createSparkOption(): Option {
  return new Option('--spark <version>', 'the version of a local Spark, such as 4.2');
}

export function createInspectPortOption(): Option {
  return new Option('--inspect-port <port>', "the debugger's port on 127.0.0.1 (default: 9229)")
    .implies({ inspectBrk: true })
    .argParser((text) => {
      if (/^\d{1,5}$/.test(text) && Number(text) < 2 ** 16) return Number(text);
      throw new InvalidArgumentError('Use a port number. The debugger listens only on 127.0.0.1.');
    });
}

export function createConfOption(): Option {
  return new Option('-c, --conf <key=value>', 'a Spark setting; may be repeated').argParser(
    (text, previous?: Record<string, string>) => {
      const [, key, value] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(text) ?? [];
      if (!key) throw new InvalidArgumentError('Write it as key=value.');
      return { ...previous, [key]: value! };
    },
  );
}

/**
 * Adds `--secret`, whose values are merged into `conf`. Unlike a value of -c, the secret appears in
 * no process's arguments, including those of npx.
 */
export function addSecretOption(command: Command): Command {
  const description = 'set a secret from an environment variable, by default NAME; may be repeated';
  return command
    .option('--secret <name[=variable]>', description, parseSecret)
    .hook('preAction', () => {
      const { conf, secret } = command.opts();
      if (secret) command.setOptionValue('conf', { ...conf, ...secret });
    });
}

function parseSecret(text: string, previous?: Record<string, string>): Record<string, string> {
  const [name, variable = name] = text.split('=', 2);
  const value = process.env[variable!];
  if (value !== undefined) return { ...previous, [`spark.tsudf.secret.${name}`]: value };
  // The message omits `variable`, since the user may have passed the secret itself there.
  throw new InvalidArgumentError(`The environment variable for the secret ${name} is not set.`);
}
