// Starts a PostgreSQL server for tests, and installs Debian's package if the machine has none.
import { once } from 'node:events';
import { chownSync, globSync, mkdtempDisposableSync, realpathSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { runOrThrow, startCommand } from './process.ts';

const NOBODY_ID = 65_534;
const isRoot = process.getuid?.() === 0;

function findBinDirectory() {
  const directories = [...process.env.PATH!.split(delimiter), '/usr/lib/postgresql/*/bin'];
  const [path] = directories.flatMap((directory) => globSync(join(directory, 'initdb')));
  return path && dirname(realpathSync(path));
}

/** Returns the directory of the server's programs. */
async function installPostgres() {
  if (findBinDirectory()) return findBinDirectory()!;
  const options = { env: { DEBIAN_FRONTEND: 'noninteractive' } };
  const runApt = (...args: string[]) =>
    isRoot
      ? runOrThrow('apt-get', args, options)
      : runOrThrow('sudo', ['-nE', 'apt-get', ...args], options);
  await runApt('update');
  await runApt('install', '--yes', '--no-install-recommends', 'postgresql');
  return findBinDirectory()!;
}

async function findFreePort() {
  await using server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  return (server.address() as { port: number }).port;
}

/** Starts a server on loopback, for `await using`. Its `url` has the password. */
export async function startPostgres(password: string) {
  const binDirectory = await installPostgres();
  const directory = mkdtempDisposableSync(join(tmpdir(), 'tsudf-postgres-'));
  // PostgreSQL refuses to run as root.
  const options = { cwd: directory.path, ...(isRoot && { uid: NOBODY_ID, gid: NOBODY_ID }) };
  if (isRoot) chownSync(directory.path, NOBODY_ID, NOBODY_ID);
  writeFileSync(join(directory.path, 'password'), password);
  const initArguments =
    '-D data -U tsudf -A scram-sha-256 --pwfile password -E UTF8 --no-locale -N';
  await runOrThrow(join(binDirectory, 'initdb'), initArguments.split(' '), options);

  const port = await findFreePort();
  const serverArguments = ['-D', 'data', '-h', '127.0.0.1', '-p', `${port}`, '-k', '', '-F'];
  const { child, output, exited } = startCommand(
    join(binDirectory, 'postgres'),
    serverArguments,
    options,
  );
  await new Promise<void>((resolve, reject) => {
    child.stderr.on('data', () => output.stderr.includes('ready to accept') && resolve());
    void exited.then(() => reject(new Error(`PostgreSQL did not start:\n${output.stderr}`)));
  });
  return {
    url: `postgres://tsudf:${password}@127.0.0.1:${port}/postgres`,
    async [Symbol.asyncDispose]() {
      child.kill('SIGINT');
      await exited;
      directory.remove();
    },
  };
}
