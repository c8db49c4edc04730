import { writeSync } from 'node:fs';
import { DEBUGGER_READY_LINE, debugSettings } from '../../common/index.ts';

/**
 * If this worker is being debugged, opens the inspector and blocks until a debugger has attached.
 * Call it before any thread starts, so that the debugger can set its breakpoints in each one.
 */
export async function waitForDebugger(): Promise<void> {
  if (!debugSettings) return;
  const inspector = await import('node:inspector');
  // An editor that attaches to child processes has already opened the inspector.
  if (!inspector.url()) {
    inspector.open(debugSettings.port, '127.0.0.1');
    if (!inspector.url()) {
      writeSync(
        2,
        `Port ${debugSettings.port} is not available. Choose another with --inspect-port.\n`,
      );
      process.exit(1);
    }
    writeSync(2, 'Waiting for a debugger to attach.\n');
    inspector.waitForDebugger();
  }
  writeSync(2, `${DEBUGGER_READY_LINE}\n`);
}
