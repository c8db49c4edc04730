// These tests need no container runtime or cluster: the image's steps run in a temporary directory.
import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { credentials } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import { createDirectoryWith, ROOT, runOrThrow } from '../support/process.ts';
import { FIXTURE, schemas, runStream } from './requests.ts';
import { createCredentials } from './credentials.ts';
import { WorkerClient, createInit } from './client.ts';
import { startWorker } from './worker.ts';

const VALIDATOR = 'kubernetes-validate==1.37.0';
const VENV = join(ROOT, '.cache', 'kubernetes-validate');
const MANIFESTS = ['executor-pod-template.yaml', 'remote-server.yaml'];
const NPM_ENV = { npm_config_prefer_offline: 'true', npm_config_audit: 'false' };
const testOptions = { tags: 'extended', timeout: 5 * 60_000 };

async function runPython(...args: string[]) {
  const program = join(VENV, 'bin', 'python');
  if (!existsSync(join(VENV, 'bin', 'kubernetes-validate'))) {
    await runOrThrow('python3', ['-m', 'venv', VENV]);
    await runOrThrow(program, ['-m', 'pip', 'install', '--no-compile', VALIDATOR]);
  }
  return runOrThrow(program, args, { cwd: join(ROOT, 'deploy') });
}

/** Runs the Dockerfile's steps, with a subdirectory as each stage's root. Returns the last stage. */
async function buildImage(directory: string) {
  const allowedPaths = readFileSync(join(ROOT, '.dockerignore'), 'utf8').match(/(?<=^!).+/gm)!;
  let stage = { root: '', cwd: '', user: '', entrypoint: [] as string[] };
  for (const line of readFileSync(join(ROOT, 'Dockerfile'), 'utf8').match(/^[A-Z]+ .*/gm)!) {
    const [instruction, ...words] = line.split(' ');
    const toStagePath = (path: string) => join(path.startsWith('/') ? stage.root : stage.cwd, path);
    if (instruction === 'FROM') stage = { ...stage, root: join(directory, words[2] ?? 'image') };
    else if (instruction === 'WORKDIR')
      mkdirSync((stage.cwd = toStagePath(words[0]!)), { recursive: true });
    else if (instruction === 'RUN')
      await runOrThrow('sh', ['-c', words.join(' ')], { cwd: stage.cwd, env: NPM_ENV });
    else if (instruction === 'USER') stage.user = words[0]!;
    else if (instruction === 'ENTRYPOINT') stage.entrypoint = JSON.parse(words.join(' '));
    else if (instruction === 'COPY') {
      const from = /^--from=(.*)/.exec(words[0]!)?.[1];
      const target = words.at(-1)!;
      for (const source of words.slice(from ? 1 : 0, -1)) {
        if (!from) expect(allowedPaths).toContain(source);
        const to = toStagePath(target.endsWith('/') ? target + source : target);
        const filter = (path: string) => path !== join(ROOT, 'src', 'generated');
        cpSync(join(from ? join(directory, from) : ROOT, source), to, { recursive: true, filter });
      }
    } else expect(instruction).toBe('CMD');
  }
  return stage;
}

test('the manifests match their schemas, with no unknown field', testOptions, async () => {
  const report = await runPython(
    join(VENV, 'bin', 'kubernetes-validate'),
    '--strict',
    ...MANIFESTS,
  );
  expect(report.match(/passed for resource \w+/g)).toEqual(
    ['pod', 'deployment', 'service'].map((kind) => `passed for resource ${kind}`),
  );
});

test(
  "the image's steps build a worker that runs as each manifest starts it",
  testOptions,
  async () => {
    using directory = createDirectoryWith();
    using credentialFiles = createCredentials();
    const image = await buildImage(directory.path);
    const [uid, gid] = image.user.split(':').map(Number);
    expect(uid).toBeGreaterThan(0);

    const mounts = {
      '/etc/tsudf/token/token': 'token',
      '/etc/tsudf/tls/tls.crt': 'server.pem',
      '/etc/tsudf/tls/tls.key': 'server.key',
    };
    for (const [path, name] of Object.entries(mounts)) {
      cpSync(credentialFiles.file(name), join(image.root, path));
      chmodSync(join(image.root, path), 0o444);
    }
    mkdirSync(join(image.root, 'run/tsudf'), { recursive: true });
    chmodSync(join(image.root, 'run/tsudf'), 0o777);
    chmodSync(directory.path, 0o755);
    const toLocalArgument = (word: string) =>
      word.replace(/^(unix:)?\//, `$1${image.root}/`).replace(/^0\.0\.0\.0:\d+/, '127.0.0.1:0');

    const load = 'print(json.dumps([next(yaml.safe_load_all(open(f))) for f in sys.argv[1:]]))';
    const [pod, deployment] = JSON.parse(
      await runPython('-c', `import json, sys, yaml; ${load}`, ...MANIFESTS),
    );
    const tokenVolumes = pod.spec.volumes
      .filter((volume) => volume.projected?.sources.some((source) => source.serviceAccountToken))
      .map(({ name }) => name);
    const getTokenPaths = ({ volumeMounts }) =>
      volumeMounts
        .filter(({ name }) => tokenVolumes.includes(name))
        .map(({ mountPath }) => mountPath);
    for (const { spec } of [pod, deployment.spec.template])
      expect(spec.automountServiceAccountToken).toBe(false);
    expect(getTokenPaths(pod.spec.initContainers[0])).toEqual([]);
    expect(getTokenPaths(pod.spec.containers[0])).toEqual([
      '/var/run/secrets/kubernetes.io/serviceaccount',
    ]);

    for (const container of [
      pod.spec.initContainers[0],
      deployment.spec.template.spec.containers[0],
    ]) {
      const [command, ...args] = container.args.map(toLocalArgument);
      expect(command).toBe('serve');
      await using worker = await startWorker(args, {
        command: image.entrypoint.map(toLocalArgument),
        cwd: image.cwd,
        env: {
          PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
          ...Object.fromEntries(
            (container.env ?? []).map((e) => [e.name, toLocalArgument(e.value)]),
          ),
        },
        ...(process.getuid!() === 0 && { uid, gid }),
      });
      const tls = credentials.createSsl(readFileSync(credentialFiles.file('ca.pem')));
      const usesTls = !worker.address.startsWith('unix:');
      using client = new WorkerClient(
        worker.address.replace('127.0.0.1', 'localhost'),
        usesTls ? { token: credentialFiles.token, credentials: tls } : {},
      );
      const udf = { format: 'any', payload: readFileSync(FIXTURE), name: 'to_upper' };
      expect((await runStream(client, createInit({ ...schemas, udf }), 'a')).values).toEqual(['A']);
      const { probes } = worker.log.find((record) => record.probes)!;
      for (const kind of ['startupProbe', 'readinessProbe', 'livenessProbe']) {
        if (!container[kind]) continue;
        expect((await fetch(`http://${probes}${container[kind].httpGet.path}`)).status).toBe(200);
      }
    }
  },
);
