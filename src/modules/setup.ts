// Caches the result of each function's `setup` until the thread ends, or until an input of that
// `setup` changes.
import { type Definition, isValidRun, type SetupContext } from '../sdk/functions/index.ts';
import { removeUnpackedFiles } from './bundled-files.ts';
import { getLoadedDefinitions } from './load.ts';

interface SetupInstance {
  readonly definition: Definition;
  readonly key: string;
  readonly resources: AsyncDisposableStack;
  readonly run: Promise<unknown>;
  leaseCount: number;
}

export interface SetupRequest {
  definition: Definition;
  /** Changes whenever the constants, the secrets or the time zone change. */
  key: string;
  /** If set, `setup` must return an object with these methods instead of a function. */
  runMethods: readonly string[] | undefined;
}

const instances = new Set<SetupInstance>();

/** Disposes of the unused setups of the `requested` functions that have a different key. */
export async function disposeStaleSetups(requested: readonly SetupRequest[]): Promise<void> {
  for (const instance of instances) {
    const keys = requested
      .filter((request) => request.definition === instance.definition)
      .map((request) => request.key);
    if (instance.leaseCount === 0 && keys.length > 0 && !keys.includes(instance.key))
      await disposeSetup(instance);
  }
}

/** Returns the function's `run`. Its setup remains valid at least until `leases` is disposed of. */
export async function acquireRun(
  request: SetupRequest,
  readConstants: () => Promise<SetupContext['constants']>,
  leases: DisposableStack,
): Promise<unknown> {
  const { definition, key } = request;
  if (!definition.setup) return definition.run;
  let instance = instances
    .values()
    .find((cached) => cached.definition === definition && cached.key === key);
  if (!instance) {
    const resources = new AsyncDisposableStack();
    const run = readConstants().then((constants) => runSetup(request, constants, resources));
    instances.add((instance = { definition, key, resources, run, leaseCount: 0 }));
  }
  leases.adopt(instance, (leased) => leased.leaseCount--).leaseCount++;
  try {
    return await instance.run;
  } catch (error) {
    await disposeSetup(instance);
    throw error;
  }
}

async function runSetup(
  { definition: { setup }, runMethods }: SetupRequest,
  constants: SetupContext['constants'],
  resources: AsyncDisposableStack,
): Promise<unknown> {
  const run: unknown = await setup!({
    constants,
    use: (resource) => resources.use(resource),
    defer: (cleanUp) => resources.defer(async () => void (await cleanUp())),
  });
  if (isValidRun(run, runMethods)) return run;
  const expected = runMethods ? `{ ${runMethods.join(', ')} }` : 'the function to run';
  throw new TypeError(`setup must return ${expected}.`);
}

type FailureHandler = (thrown: unknown) => void;

// The failure is not the fault of the task that is starting, so that task continues.
const logFailure: FailureHandler = (thrown) =>
  console.error('A clean-up from setup failed:', thrown);

async function disposeSetup(instance: SetupInstance, onFailure = logFailure): Promise<void> {
  instances.delete(instance);
  await instance.resources.disposeAsync().catch(onFailure);
}

/** Disposes of the setups of `definition`, or of all functions, in reverse order of creation. */
export async function disposeSetups(
  definition?: Definition,
  onFailure?: FailureHandler,
): Promise<void> {
  for (const instance of [...instances].reverse()) {
    if (!definition || instance.definition === definition) await disposeSetup(instance, onFailure);
  }
}

/** Disposes of the setups of these modules' functions, except for the functions in `requested`. */
export async function disposeModuleSetups(
  hashes: readonly string[],
  requested: readonly SetupRequest[],
  onFailure?: FailureHandler,
): Promise<void> {
  const definitions = new Set((await Promise.all(hashes.map(getLoadedDefinitions))).flat());
  for (const { definition } of requested) definitions.delete(definition);
  for (const instance of [...instances].reverse()) {
    if (definitions.has(instance.definition)) await disposeSetup(instance, onFailure);
  }
}

/** Call this before the thread ends. */
export async function disposeAllSetups(onFailure?: FailureHandler): Promise<void> {
  await disposeSetups(undefined, onFailure);
  removeUnpackedFiles();
}
