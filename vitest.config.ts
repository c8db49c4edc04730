import { defineConfig } from 'vitest/config';
import { SlowFilesFirstSequencer } from './test/support/sequencer.ts';

const MINUTE_MS = 60_000;
const tags = [{ name: 'extended', description: 'A slow test of a third-party tool or package.' }];

export default defineConfig({
  test: {
    sequence: { sequencer: SlowFilesFirstSequencer },
    projects: [
      {
        test: {
          name: 'unit',
          tags,
          include: ['test/**/*.test.ts'],
          exclude: ['test/spark/**', '**/node_modules/**'],
          // Node's loader, with tsudf's hooks, must load the files of an unpacked bundle.
          server: { deps: { external: [/\/bundles\//] } },
          // Many of these tests mostly wait for other processes.
          maxWorkers: '100%',
          expect: { poll: { timeout: MINUTE_MS / 2 } },
          testTimeout: MINUTE_MS,
          hookTimeout: MINUTE_MS,
        },
      },
      {
        test: {
          name: 'spark',
          tags,
          include: ['test/spark/**/*.test.ts'],
          globalSetup: 'test/support/global-spark.ts',
          // Some files watch their Spark's processes or its scheduler, so each worker has its own.
          maxWorkers: process.env.TSUDF_TEST_SPARK
            ? 1
            : Number(process.env.TSUDF_TEST_SPARK_COUNT ?? 2),
          sequence: { groupOrder: 1 },
          // Importing the client again for each file takes a tenth of the time.
          isolate: false,
          expect: { poll: { timeout: 2 * MINUTE_MS } },
          testTimeout: 3 * MINUTE_MS,
          hookTimeout: 5 * MINUTE_MS,
        },
      },
    ],
  },
});
