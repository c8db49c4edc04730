#!/usr/bin/env node
// Declares the commands. Each implementation is imported only when its command runs, so that no
// command loads another's dependencies.
import { Command, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { reportError, reportOutputError } from './errors.ts';
import {
  addSecretOption,
  createConfOption,
  createExecuteOption,
  createFileOption,
  createInspectPortOption,
  createModulesArgument,
  createRemoteOption,
  createSparkOption,
} from './options.ts';
import { FORMATS } from './output/formats.ts';
import { parseParameter } from './parameters.ts';
import { hideSecretArguments, redactArguments } from './secrets.ts';
import { addServeCommand } from '../worker/index.ts';

hideSecretArguments();

const program = new Command('tsudf')
  .description('TypeScript functions for Apache Spark')
  .version(manifest.version)
  .configureOutput({ outputError: (message, write) => write(redactArguments(message)) })
  .showHelpAfterError('(add --help for usage)')
  // As in other Unix tools, exit code 2 distinguishes a usage error from a failed run.
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2));

program
  .command('sql')
  .description('register the modules and run SQL; with neither -e nor -f, read it from stdin')
  .addArgument(createModulesArgument())
  .addOption(createExecuteOption())
  .addOption(createFileOption())
  .addOption(new Option('--format <format>', 'the output format').choices(FORMATS).default('auto'))
  .option(
    '-p, --param <name=text>',
    'the value of :name, or name:=json; may be repeated',
    parseParameter,
  )
  .option('--no-escape-formulas', "in CSV, do not put ' before text that a spreadsheet would run")
  .option('--no-logs', 'do not print what functions log, on stderr')
  .option('-w, --watch', 'run again whenever a module or the script is saved')
  .option('--inspect-brk', 'wait for a debugger, and run the functions under it')
  .addOption(createInspectPortOption())
  .addOption(createRemoteOption())
  .addOption(createSparkOption())
  .addOption(createConfOption())
  .action(async (modules, options, command) => {
    if (options.watch && !options.execute && (options.file ?? ['-']).includes('-')) {
      command.error('error: --watch needs -e or -f');
    }
    await (await import('./commands/sql.ts')).runSql(modules, options);
  });

program
  .command('profile')
  .description("show the CPU time and memory of each source line, for the SQL's last statement")
  .addArgument(createModulesArgument())
  .addOption(createExecuteOption())
  .addOption(createFileOption())
  .addOption(
    new Option('--only <measure>', 'run the last statement once, not once for each').choices([
      'cpu',
      'memory',
    ]),
  )
  .option('-o, --output <prefix>', 'write PREFIX.html and PREFIX.cpuprofile', 'tsudf-profile')
  .addOption(createRemoteOption())
  .addOption(createSparkOption())
  .addOption(createConfOption())
  .action(async (modules, options, command) => {
    if (options.execute === undefined && options.file === undefined) {
      command.error('error: specify the SQL to profile with -e or -f');
    }
    await (await import('./commands/profile/index.ts')).runProfile(modules, options);
  });

program
  .command('spark')
  .description("keep a local Spark running, which 'tsudf sql' in this directory then uses")
  .addOption(createSparkOption())
  .addOption(createConfOption())
  .action(async (options) => (await import('./commands/spark.ts')).runSpark(options));

// The three commands above connect to Spark.
program.commands.forEach(addSecretOption);

addServeCommand(program);

program
  .command('init')
  .description('create a project with a function, its test and a query')
  .argument('[dir]', 'the project directory', '.')
  .option('--no-install', 'do not install the dependencies')
  .action(async (directory, options) =>
    (await import('./commands/init/index.ts')).runInit(directory, options),
  );

program
  .command('check')
  .description('find errors in types, imports and signatures, without Spark')
  .argument('<module...>', 'source files that export functions')
  .action(async (modules) => (await import('./commands/check/index.ts')).runCheck(modules));

program
  .command('build')
  .description('bundle a module and its imports into one file')
  .argument('<module>', 'a source file that exports functions')
  .option('-o, --output <file>', 'the output file (default: stdout)')
  .option('--sql', 'write the statement that registers the bundle, for any SQL client')
  .action(async (module, options) =>
    (await import('./commands/build.ts')).runBuild(module, options),
  );

program
  .command('jar')
  .description("print the path of the Spark plugin's jar")
  .option('--spark <version>', 'the Spark version that will load it')
  .action(async (options) => (await import('./commands/jar.ts')).runJar(options));

process.stdout.once('error', reportOutputError).on('error', () => {});
await program.parseAsync().catch(reportError);
// A module's top-level code may have left a timer or a socket open.
for (const stream of [process.stdout, process.stderr]) {
  await new Promise((resolve) => stream.write('', resolve));
}
process.exit();
