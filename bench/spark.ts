// A classic (non-Connect) Spark driven through PySpark, so that all implementations share one
// session.
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { getPluginJar, type Settings } from '../src/local-spark/index.ts';
import { ROOT, startCommand } from '../test/support/process.ts';
import { preparePySpark } from '../test/support/python.ts';
import {
  inlineFunctions,
  generateLargeModule,
  generateManyFunctionsModule,
} from './contenders/generated.ts';
import {
  CACHE_DIRECTORY,
  CONTENDERS_DIRECTORY,
  installLibraries,
  REAL_WORK_DIRECTORY,
} from './libraries.ts';
import { FUNCTION_COUNT, LOOKUP_KEYS } from './workloads/wide.ts';
import type { Implementation, Workload } from './workloads/workload.ts';

export const FUNCTIONS_PATH = join(CONTENDERS_DIRECTORY, 'functions.ts');
const DRIVER_PATH = join(CONTENDERS_DIRECTORY, 'driver.py');

export const SETTINGS: Settings = {
  'spark.master': 'local[2]',
  'spark.driver.memory': '4g',
  'spark.sql.shuffle.partitions': 2,
  // Each core reads half of a table, whatever its size.
  'spark.sql.files.maxPartitionBytes': '64g',
  'spark.sql.session.timeZone': 'UTC',
  'spark.ui.enabled': false,
  'spark.ui.showConsoleProgress': false,
};

export const quoteSqlString = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;

export function writeCacheFile(name: string, content: string): string {
  mkdirSync(CACHE_DIRECTORY, { recursive: true });
  writeFileSync(join(CACHE_DIRECTORY, name), content);
  return join(CACHE_DIRECTORY, name);
}

export class PySpark implements AsyncDisposable {
  readonly #process: ReturnType<typeof startCommand>;
  readonly #responses: AsyncIterator<string>;

  static async local(settings: Settings = {}): Promise<PySpark> {
    const { home, python, version } = await preparePySpark();
    const { classPath, pythonPath } = await installLibraries(home, python);
    return PySpark.start(
      {
        ...SETTINGS,
        'spark.jars': getPluginJar(version),
        'spark.plugins': 'tsudf.spark.TsudfPlugin',
        'spark.driver.extraClassPath': classPath,
        'spark.sql.warehouse.dir': join(CACHE_DIRECTORY, 'warehouse'),
        ...settings,
      },
      pythonPath,
    );
  }

  static async start(settings: Settings, pythonPath = CONTENDERS_DIRECTORY): Promise<PySpark> {
    const { python, env } = await preparePySpark();
    const PYTHONPATH = [env.PYTHONPATH, pythonPath].join(delimiter);
    const spark = new PySpark(
      startCommand(python, [DRIVER_PATH], { cwd: ROOT, env: { ...env, PYTHONPATH, TZ: 'UTC' } }),
    );
    await spark.time('start', settings);
    return spark;
  }

  constructor(process: ReturnType<typeof startCommand>) {
    this.#process = process;
    this.#responses = createInterface(process.child.stdout)[Symbol.asyncIterator]();
  }

  get pid(): number {
    return this.#process.child.pid!;
  }

  /** Runs a command of driver.py, and returns the seconds that it took in that process. */
  async time(...command: unknown[]): Promise<number> {
    return (await this.#sendCommand(command)).seconds;
  }

  /** Calls a Python function such as `groups.run_counter` with the session, and returns its result. */
  async callPython<Value>(name: string, ...args: unknown[]): Promise<Value> {
    return (await this.#sendCommand(['python', name, ...args])).value as Value;
  }

  async queryRows<Row>(sql: string): Promise<Row[]> {
    return (await this.#sendCommand(['run', sql])).value as Row[];
  }

  registerModule(path: string): Promise<number> {
    const sql = `CREATE TEMPORARY FUNCTIONS PREFIX 'ts_' LANGUAGE TYPESCRIPT FROM ${quoteSqlString(path)}`;
    return this.time('run', sql);
  }

  async register(implementations: Implementation[]): Promise<void> {
    if (implementations.includes('ts')) {
      await this.registerModule(FUNCTIONS_PATH);
      await this.registerModule(join(REAL_WORK_DIRECTORY, 'functions.ts'));
      await this.registerModule(writeCacheFile('many.ts', generateManyFunctionsModule()));
      await this.registerModule(writeCacheFile('large.ts', generateLargeModule()));
    }
    if (implementations.includes('inline'))
      for (const sql of inlineFunctions) await this.queryRows(sql);
    if (implementations.includes('jvm')) await this.time('scala');
    if (implementations.includes('py') || implementations.includes('arrow')) {
      await this.time('python', 'register_all', FUNCTION_COUNT, LOOKUP_KEYS);
      await this.time('python', 'best_forms.register_all');
      await this.time('python', 'real_work.register_all');
    }
  }

  /**
   * Creates the workload's table as the view `input`, and returns its directory, which later runs
   * reuse.
   */
  async load({ columns, rowCount, cached, pythonSetup }: Workload): Promise<string> {
    const select = `SELECT ${columns} FROM range(0, ${rowCount}, 1, 2)`;
    const directory = join(CACHE_DIRECTORY, 'tables', hash('sha1', select));
    if (!existsSync(join(directory, '_SUCCESS'))) {
      await this.queryRows(
        `INSERT OVERWRITE DIRECTORY ${quoteSqlString(directory)} USING parquet ${select}`,
      );
    }
    await this.queryRows('CLEAR CACHE');
    await this.useAsInput(directory);
    if (cached) await this.queryRows('CACHE TABLE input');
    if (pythonSetup) await this.time('python', pythonSetup);
    return directory;
  }

  async useAsInput(directory: string): Promise<void> {
    await this.queryRows(
      `CREATE OR REPLACE TEMP VIEW input USING parquet OPTIONS (path ${quoteSqlString(directory)})`,
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#process.child.stdin.end();
    await this.#process.exited;
  }

  async #sendCommand(command: unknown[]): Promise<{ value: unknown; seconds: number }> {
    this.#process.child.stdin.write(`${JSON.stringify(command)}\n`);
    const { done, value } = await this.#responses.next();
    if (done) throw new Error(`PySpark has exited:\n${this.#process.output.stderr}`);
    const response = JSON.parse(value);
    if ('error' in response) throw new Error(`${command.join(' ')}\n${response.error}`);
    return response;
  }
}
