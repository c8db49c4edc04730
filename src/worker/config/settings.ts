export type Address = { path: string } | { host: string; port: number };

/** The options of `tsudf serve`, validated and with defaults applied. */
export interface WorkerSettings {
  address: Address;
  socketMode: number;
  probesAddress: Address | undefined;
  metricsAddress: Address | undefined;
  /** The source files or bundles whose functions every session can call. */
  modulePaths: string[];
  processCount: number;
  drainTimeoutMs: number;
  /** If true, the worker stops when stdin closes, which happens even if its parent is killed. */
  stopsWithStdin: boolean;
  credentials: CredentialSource;
  processConfig: Omit<ProcessConfig, 'servedModules'>;
}

/** The settings of each server process. They omit the token, since user code runs in that process. */
export interface ProcessConfig {
  workerId: string | undefined;
  logLevel: string;
  /** The budget of all processes together. */
  memoryBudgetBytes: number;
  /** This process's share of the cores. */
  coreCount: number;
  maxStreams: number;
  idleTimeoutMs: number;
  maxStallTimeoutMs: number;
  isTcp: boolean;
  requiresToken: boolean;
  tls: TlsFiles | undefined;
  acceptsUploads: boolean;
  /** The only directory in which a client may name `SharedMemoryFiles`. */
  sharedMemoryDirectory: string | undefined;
  servedModules: ServedBundle[];
}

/** The contents of the PEM files. */
export interface TlsFiles {
  cert: Buffer;
  key: Buffer;
  clientCa: Buffer | undefined;
}

/** Each method rereads its files, and returns the same object as long as they are unchanged. */
export interface CredentialSource {
  /** Returns the SHA-256 of the token. */
  readTokenDigest(): Uint8Array | undefined;
  readTls(): TlsFiles | undefined;
}

export interface ServedBundle {
  hash: string;
  /** The source file or the bundle. It is read again if a cleaner removes the bundle's chunks. */
  path: string;
  /** The compact form. */
  bundle: Uint8Array;
  /** A serialized `ModuleDescription`. */
  description: Uint8Array;
  functionNames: string[];
}

export function formatAddress(address: Address): string {
  if ('path' in address) return `unix:${address.path}`;
  return `${address.host.includes(':') ? `[${address.host}]` : address.host}:${address.port}`;
}
