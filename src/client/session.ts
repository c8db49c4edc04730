import { type Fields, type OutputRow, requireFields } from '../sdk/types/index.ts';
import type { LocalSpark, Settings } from '../local-spark/index.ts';
import { SparkError } from './errors.ts';
import { parseAddress } from './rpc/address.ts';
import { toSparkError } from './rpc/errors.ts';
import { Heartbeat } from './rpc/heartbeat.ts';
import { createReadRelation, type ReadOptions, type ReadStreamOptions } from './pipeline/read.ts';
import { PlanRunner } from './plan-runner.ts';
import type { SqlValue } from './sql/parameters.ts';
import { Query, type QueryOptions, type Row } from './query.ts';
import {
  type Module,
  prepareRegistration,
  type RegisterOptions,
  type UploadOptions,
} from './registration.ts';
import { parseSecretAssignment } from './sql/secrets.ts';
import type { SessionSettings } from './settings.ts';
import { createSqlPlan, createTemplatePlan, type Parameters, type Plan } from './sql/plans.ts';
import { methods, type TlsOptions, Transport } from './rpc/transport.ts';
import { createLocalRelation, View } from './view.ts';

export interface SessionOptions {
  /** Settings for the session. */
  settings?: Settings;
  /** Enables TLS, with a private certificate authority or a client certificate. */
  tls?: TlsOptions;
  /** How long to retry after a connection loss. The default is two minutes. */
  reconnectTimeoutMs?: number;
}

interface SessionResources {
  transport: Transport;
  heartbeat: Heartbeat;
  version: string;
  reconnectTimeoutMs: number;
  /** True if the address has a `session_id`, in which case other clients may use the session. */
  isShared: boolean;
  /** A local server that stops when the session closes. */
  server?: LocalSpark;
}

const CONNECT_TIMEOUT_MS = 60_000;
const RELEASE_TIMEOUT_MS = 5000;

/** A Spark session, with its own functions, temporary views and settings. */
export class Session implements AsyncDisposable {
  readonly id: string;
  /** The server's Spark version. */
  readonly version: string;
  readonly settings: SessionSettings;
  readonly #resources: SessionResources;
  readonly #runner: PlanRunner;
  #closePromise: Promise<void> | undefined;

  /** @internal */
  constructor(resources: SessionResources) {
    const { transport, server } = resources;
    this.#resources = resources;
    this.id = transport.identity.sessionId;
    this.version = resources.version;
    this.#runner = new PlanRunner(transport, resources.heartbeat, resources.reconnectTimeoutMs);
    this.settings = this.#runner.settings;
    void server?.exited.then(() =>
      this.#runner.abort(new SparkError(`Spark has exited. Its log is ${server.logPath}`)),
    );
  }

  /** Creates a query from a tagged template, whose values are bound as parameters. */
  readonly sql = <R = Row>(parts: TemplateStringsArray, ...values: SqlValue[]): Query<R> =>
    this.#query(createTemplatePlan(parts, values, this.id));

  /** Creates a query from `text`, with `parameters` for its `?` or `:name` markers. */
  query<R = Row>(text: string, parameters?: Parameters): Query<R> {
    return this.#query(createSqlPlan(text, parameters, this.id));
  }

  /** Bundles a module with its imports, and makes its functions callable in this session. */
  async register(
    module: Module,
    options: RegisterOptions & UploadOptions & QueryOptions = {},
  ): Promise<void> {
    const runUpload = async (plan: Plan): Promise<string[]> =>
      (await new Query<{ hash: string }>(this.#runner, plan, options)).map(({ hash }) => hash);
    try {
      await this.#runner.runCommand(await prepareRegistration(module, options, runUpload), options);
    } catch (error) {
      // Without the plugin, Spark's parser reports a syntax error at this keyword.
      const isUnknownSyntax =
        error instanceof SparkError && error.parameters.error === "'FUNCTIONS'";
      throw isUnknownSyntax ? createMissingPluginError(this.#resources.transport.target) : error;
    }
  }

  /** Sends rows to Spark as a temporary view, which replaces any other of that name. */
  async createView<const F extends Fields>(
    name: string,
    columns: F,
    rows: Iterable<OutputRow<NoInfer<F>>> | AsyncIterable<OutputRow<NoInfer<F>>>,
  ): Promise<View> {
    const relation = await createLocalRelation(name, requireFields(columns, 'columns'), rows);
    return View.create(this.#runner, name, relation);
  }

  /** Creates a temporary view of files, a table or a source. Its rows are read by each query. */
  read(options: ReadOptions): Promise<View> {
    return this.#read(options, false);
  }

  /** Creates a temporary view of a stream, for a query that `writeStream` starts. */
  readStream(options: ReadStreamOptions): Promise<View> {
    return this.#read(options, true);
  }

  /** Stops running queries, ends the session, and stops a Spark that was started for it. */
  close(): Promise<void> {
    return (this.#closePromise ??= this.#close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #query<R>(plan: Plan): Query<R> {
    // A statement that would leak a secret throws where it is written.
    parseSecretAssignment(plan);
    return new Query(this.#runner, plan);
  }

  async #read(options: ReadStreamOptions | ReadOptions, isStreaming: boolean): Promise<View> {
    const relation = createReadRelation(options, isStreaming);
    const name = options.view ?? `tsudf_view_${crypto.randomUUID().slice(-12)}`;
    this.#runner.addCredentials(options);
    return View.create(this.#runner, name, relation);
  }

  async #close(): Promise<void> {
    const { transport, isShared, server } = this.#resources;
    await this.#runner.close();
    this.#resources.heartbeat.stop();
    if (!isShared && !server) {
      // If the release fails, Spark discards the session after it has been idle for an hour.
      await transport.call(methods.releaseSession, {}, RELEASE_TIMEOUT_MS).catch(() => {});
    }
    transport.close();
    await server?.stop();
  }
}

function createMissingPluginError(target: string): SparkError {
  return new SparkError(
    `Spark at ${target} does not have tsudf's plugin. Start it with ` +
      '--jars "$(tsudf jar)" --conf spark.plugins=tsudf.spark.TsudfPlugin',
  );
}

/** Connects to `url`. The session stops `server` when it closes. */
export async function openSession(
  url: string,
  { settings = {}, tls, reconnectTimeoutMs = 120_000 }: SessionOptions,
  server?: LocalSpark,
): Promise<Session> {
  const address = parseAddress(url);
  const transport = new Transport(address, tls);
  let heartbeat: Heartbeat | undefined;
  try {
    const version = await fetchSparkVersion(transport);
    heartbeat = await Heartbeat.start(transport, address, tls);
    const isShared = address.sessionId !== undefined;
    const session = new Session({
      transport,
      heartbeat,
      version,
      reconnectTimeoutMs,
      isShared,
      server,
    });
    await session.settings.set(settings);
    return session;
  } catch (error) {
    const sparkError = await toSparkError(error, transport);
    heartbeat?.stop();
    transport.close();
    throw sparkError;
  }
}

/** This first call is not retried, so that a wrong address or token fails immediately. */
async function fetchSparkVersion(transport: Transport): Promise<string> {
  const request = { analyze: { case: 'sparkVersion', value: {} } } as const;
  const response = await transport.call(methods.analyzePlan, request, CONNECT_TIMEOUT_MS);
  transport.identity.clientObservedServerSideSessionId = response.serverSideSessionId;
  return response.result.value?.version ?? '';
}
