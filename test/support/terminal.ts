import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { ROOT, startCommand } from './process.ts';
import { preparePySpark } from './python.ts';

/** Starts `tsudf sql` on a pseudo-terminal, through Python because Node has no API for one. */
export async function startOnTerminal(args: string[], env: NodeJS.ProcessEnv) {
  const spawn = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';
  const command = ['-c', spawn, process.execPath, join(ROOT, 'dist/cli.js'), 'sql', ...args];
  const terminal = startCommand((await preparePySpark()).python, command, {
    env: { ...env, TERM: 'xterm' },
  });
  const type = async (keys, expected) => {
    terminal.output.stdout = '';
    terminal.child.stdin.write(keys);
    // Unlike expect.poll, this works in concurrent tests.
    await vi.waitFor(() => expect(terminal.output.stdout).toMatch(expected), 120_000);
  };
  return { ...terminal, type };
}
