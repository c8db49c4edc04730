// How `tsudf sql --inspect-brk` tells each process and thread of its worker that it is being debugged.

export interface DebugSettings {
  /** The inspector's port on 127.0.0.1. With 0, the system chooses one. */
  port: number;
  /** A module's source file is in one of these directories, or in one of their ancestors. */
  sourceDirectories: string[];
}

/** The environment variable whose value is `DebugSettings` as JSON. */
export const DEBUG_VARIABLE = 'TSUDF_INTERNAL_DEBUGGER';
/** The worker writes this line to stderr when the debugger lets it run. */
export const DEBUGGER_READY_LINE = 'tsudf: the debugger is ready';

/** Unset unless this worker is being debugged. A pause then has no time limit. */
export const debugSettings: DebugSettings | undefined = process.env[DEBUG_VARIABLE]
  ? JSON.parse(process.env[DEBUG_VARIABLE])
  : undefined;
