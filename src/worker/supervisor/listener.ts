import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import type { Stats } from 'node:fs';
import { chmod, lstat, mkdir, rm, stat } from 'node:fs/promises';
import { type AddressInfo, connect, type Server } from 'node:net';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { log } from '../log.ts';
import { type Address, formatAddress } from '../config/settings.ts';

/** The OS silently truncates a longer path. */
const MAX_SOCKET_PATH_BYTES = process.platform === 'linux' ? 107 : 103;
const SOCKET_CHECK_INTERVAL_MS = 500;

export interface Listener extends Disposable {
  /** If port 0 was requested, this has the port that the OS chose. */
  address: Address;
}

/**
 * Listens on `address`, with one server for each IP address of a host name. If `restoresSocket` is
 * true, a Unix socket is recreated whenever it is removed.
 */
export async function listen(
  address: Address,
  createServer: () => Server,
  socketMode = 0o600,
  restoresSocket = true,
): Promise<Listener> {
  const servers: Server[] = [];
  const closed = new AbortController();
  const closeServers = (): void => servers.splice(0).forEach((server) => server.close());
  const close = (): void => {
    closed.abort();
    closeServers();
  };
  const addServer = (): Server => servers[servers.push(createServer()) - 1]!;
  try {
    if ('host' in address)
      return { address: await listenOnHost(addServer, address), [Symbol.dispose]: close };
    await listenOnSocket(addServer(), address.path, socketMode);
    if (restoresSocket) {
      const listenAgain = (): Promise<void> => {
        // Closing a server unlinks its path, so the old one must close first.
        closeServers();
        return closed.signal.aborted
          ? Promise.resolve()
          : listenOnSocket(addServer(), address.path, socketMode);
      };
      void restoreSocketUntil(
        closed.signal,
        address.path,
        await stat(dirname(address.path)),
        listenAgain,
      );
    }
    return { address, [Symbol.dispose]: close };
  } catch (cause) {
    close();
    const reason = (cause as Error).message;
    throw new Error(`Cannot listen on ${formatAddress(address)}: ${reason}`, { cause });
  }
}

async function listenOnHost(
  addServer: () => Server,
  { host, port }: { host: string; port: number },
): Promise<Address> {
  const ips =
    host === 'localhost'
      ? ['127.0.0.1', '::1']
      : (await lookup(host, { all: true })).map(({ address }) => address);
  for (const [index, ip] of ips.entries()) {
    const server = addServer().listen(port, ip);
    try {
      await once(server, 'listening');
      port = (server.address() as AddressInfo).port;
    } catch (error) {
      // Many containers have no IPv6.
      const { code = '' } = error as NodeJS.ErrnoException;
      if (index === 0 || !['EADDRNOTAVAIL', 'EAFNOSUPPORT'].includes(code)) throw error;
    }
  }
  return { host, port };
}

async function listenOnSocket(server: Server, path: string, mode: number): Promise<void> {
  if (Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES) {
    throw new Error(`a socket's path may have at most ${MAX_SOCKET_PATH_BYTES} bytes`);
  }
  // Node would report a missing directory as EACCES.
  await stat(dirname(path));
  if (await isStaleSocket(path)) await rm(path);
  // `listen` creates the socket synchronously, and the socket must be private from the start.
  const umask = process.umask(0o177);
  server.listen(path);
  process.umask(umask);
  await once(server, 'listening');
  await chmod(path, mode);
}

/** A cleaner such as systemd-tmpfiles may remove the socket, or its directory. */
async function restoreSocketUntil(
  signal: AbortSignal,
  path: string,
  directoryStats: Stats,
  listenAgain: () => Promise<void>,
): Promise<void> {
  let lastMessage: string | undefined;
  while (await sleep(SOCKET_CHECK_INTERVAL_MS, true, { signal }).catch(() => false)) {
    if (await lstat(path).catch((error: NodeJS.ErrnoException) => error.code !== 'ENOENT'))
      continue;
    try {
      await restoreDirectory(dirname(path), directoryStats);
      await listenAgain();
      lastMessage = undefined;
      log.warn(`The socket ${path} was removed, and has been created again.`);
    } catch (error) {
      const message = (error as Error).message;
      if (message !== lastMessage)
        log.error(`The socket ${path} was removed, and cannot be created again: ${message}`);
      lastMessage = message;
    }
  }
}

async function restoreDirectory(path: string, originalStats: Stats): Promise<void> {
  if (await mkdir(path, { recursive: true })) await chmod(path, originalStats.mode);
  const { uid } = await stat(path);
  // The directory's owner could replace the socket with one that receives Spark's data.
  if (![originalStats.uid, process.geteuid?.(), 0].includes(uid))
    throw new Error(`${path} now belongs to the user ${uid}`);
}

/** Returns true if `path` is a socket without a listener, as a killed worker leaves behind. */
async function isStaleSocket(path: string): Promise<boolean> {
  if (!(await lstat(path).catch(() => undefined))?.isSocket()) return false;
  const socket = connect(path);
  return once(socket, 'connect')
    .then(
      () => false,
      (error: NodeJS.ErrnoException) => error.code === 'ECONNREFUSED',
    )
    .finally(() => socket.destroy());
}
