// Wraps V8's CPU profiler, and works around the defects of its JSON output.
import { startCpuProfile } from 'node:v8';
import { getThreadCpuMs } from '../stats/time-tracker.ts';
import type { CallFrame } from './profiler.ts';

export interface CpuNode {
  id: number;
  callFrame: CallFrame;
  children?: number[];
  /** Lines count from 1. For a built-in function they are lines of its caller. */
  positionTicks?: { line: number; ticks: number }[];
}

export interface CpuProfile {
  nodes: CpuNode[];
  /** On the clock of `getNowMicros`. */
  startTime: number;
  samples: number[];
  timeDeltas: number[];
  /** The thread's CPU time according to the kernel. */
  cpuMs: number;
}

const SAMPLE_INTERVAL_MS = 2;

export const getNowMicros = (): number => Number(process.hrtime.bigint() / 1000n);

export class CpuSampler {
  readonly #startMicros = getNowMicros();
  readonly #handle = startCpuProfile({ sampleInterval: SAMPLE_INTERVAL_MS });
  readonly #startupDurationMicros = getNowMicros() - this.#startMicros;
  readonly #startCpuMs = getThreadCpuMs();

  stop(): CpuProfile {
    const cpuMs = getThreadCpuMs() - this.#startCpuMs;
    const profile = JSON.parse(escapeNames(this.#handle.stop())) as CpuProfile;
    // V8 prints only 32 bits of the time, which wrap after 71 minutes. Only on Linux is its clock Node's.
    const delayMicros = (profile.startTime - this.#startMicros) >>> 0;
    const startTime =
      this.#startMicros + (delayMicros <= this.#startupDurationMicros ? delayMicros : 0);
    return { ...profile, startTime, cpuMs };
  }
}

// V8 does not escape names, and the name of a regular expression is its pattern.
function escapeNames(json: string): string {
  const name = /(?<="functionName":)"(.*?)"(?=,"lineNumber":-?\d+,"columnNumber":)/gs;
  return json.replace(name, (_, text: string) => JSON.stringify(text));
}
