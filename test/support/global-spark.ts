import type { TestProject } from 'vitest/node';
import { preparePySpark } from './python.ts';
import { startSpark } from './servers.ts';

declare module 'vitest' {
  interface ProvidedContext {
    sparkUrls: string[];
  }
}

/** Starts a Spark for each of Vitest's workers, unless TSUDF_TEST_SPARK has the address of one. */
export default async function setup(project: TestProject) {
  const runningUrl = process.env.TSUDF_TEST_SPARK;
  const starting = Array.from({ length: runningUrl ? 0 : project.config.maxWorkers }, () =>
    startSpark(),
  );
  // Python is set up here, or two files might do that at once.
  const [servers] = await Promise.all([Promise.all(starting), preparePySpark()]);
  project.provide('sparkUrls', runningUrl ? [runningUrl] : servers.map(({ url }) => url));
  return () => Promise.all(servers.map((server) => server.stop()));
}
