import { readFileSync } from 'node:fs';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** Matches a test file that is slow regardless of its size: it starts a JVM or installs packages. */
const SLOW_STEP = /start\w*Spark\(|startCluster\(|runSparkSubmit\(|prepareTestPySpark\(|'npm'/;

/**
 * Starts the slow files first, so that no core is idle at the end. In a fresh clone Vitest has no
 * recorded durations, and orders files only by size.
 */
export class SlowFilesFirstSequencer extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const { slow = [], other = [] } = Object.groupBy(await super.sort(files), ({ moduleId }) =>
      SLOW_STEP.test(readFileSync(moduleId, 'utf8')) ? 'slow' : 'other',
    );
    return [...slow, ...other];
  }
}
