import { type ChildProcess, spawn } from 'node:child_process';

// A background subshell waits for EOF on stdin. Only this process has the pipe's write end, so EOF
// arrives even if this process is killed. The subshell then sends SIGTERM to the process group, and
// SIGKILL once the command has exited or 60 seconds have passed.
const SCRIPT = `
temporary_directory=$1; shift
{
  trap '' TERM
  read -r _
  kill -TERM 0
  for _ in {1..600}; do kill -0 $$ 2>/dev/null || break; sleep 0.1; done
  rm -rf -- "$temporary_directory"
  # If the JVM was killed, its worker needs time to delete its files.
  sleep 2
  kill -KILL 0
} <&0 &
exec "$@" </dev/null
`;

export interface ProcessGroupOptions {
  /** The directory to delete after the command has exited. */
  temporaryDirectory: string;
  /** The file descriptor for the command's output, or `pipe` for the child's streams. */
  output: number | 'pipe';
  env: NodeJS.ProcessEnv;
  cwd?: string;
}

/**
 * Starts `command` in a process group that terminates when its stdin closes or this process exits.
 */
export function spawnProcessGroup(command: string[], options: ProcessGroupOptions): ChildProcess {
  const { temporaryDirectory, output, env, cwd } = options;
  return spawn('bash', ['-c', SCRIPT, 'tsudf-guard', temporaryDirectory, ...command], {
    // A separate group also does not receive Ctrl-C, which should cancel only the query.
    detached: true,
    stdio: ['pipe', output, output],
    env,
    cwd,
  });
}
