import type { BuildOptions } from '../bundler/index.ts';
import { type RegisterOptions, type Session, toBundle } from '../client/index.ts';
import { clearStatus, showByteProgress } from './output/status-line.ts';

/** Returns the compact form of each module's bundle. */
export async function bundleModules(
  modules: string[],
  options?: BuildOptions,
): Promise<Uint8Array[]> {
  const bundles = [];
  for (const module of modules) {
    const onProgress = (doneBytes: number, totalBytes: number): void =>
      showByteProgress(`packing ${module}`, doneBytes, totalBytes);
    bundles.push(await toBundle(module, { ...options, onProgress }).finally(clearStatus));
  }
  return bundles;
}

export async function registerBundles(
  session: Session,
  bundles: readonly Uint8Array[],
  options: RegisterOptions & { signal?: AbortSignal } = {},
): Promise<void> {
  const onUploadProgress = (sentBytes: number, totalBytes: number): void =>
    showByteProgress('sent to Spark', sentBytes, totalBytes);
  for (const bundle of bundles)
    await session.register(bundle, { ...options, onUploadProgress }).finally(clearStatus);
}
