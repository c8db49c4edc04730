import { existsSync } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ensureCacheDirectory, computeCacheKey } from './cache.ts';

export interface ClassArchive {
  javaOptions: string[];
  /** Saves a newly written archive. Call it after the JVM has exited. */
  finalize(stoppedCleanly: boolean): Promise<void>;
}

/**
 * Returns the JVM options for class data sharing, since class loading dominates Spark's startup.
 * The first JVM writes the archive when it exits, and later JVMs map it into memory. A JVM ignores
 * an archive that does not match its jars.
 */
export async function prepareClassArchive(
  sparkHome: string,
  javaBuild: string,
): Promise<ClassArchive> {
  const { mtimeMs } = await stat(join(sparkHome, 'jars'));
  const path = join(
    ensureCacheDirectory('classes'),
    `${computeCacheKey(sparkHome, `${mtimeMs}`, javaBuild)}.jsa`,
  );
  const disableLogOption = '-Xlog:cds*=off';
  if (existsSync(path)) {
    return {
      javaOptions: [`-XX:SharedArchiveFile=${path}`, disableLogOption],
      finalize: async () => {},
    };
  }
  const temporaryPath = `${path}.${crypto.randomUUID()}`;
  return {
    javaOptions: [`-XX:ArchiveClassesAtExit=${temporaryPath}`, disableLogOption],
    async finalize(stoppedCleanly) {
      if (stoppedCleanly && existsSync(temporaryPath)) await rename(temporaryPath, path);
      await rm(temporaryPath, { force: true });
    },
  };
}
