import { getThreadCpuMs } from './time-tracker.ts';

/** The Arrow batches of a stream since its previous report. */
export interface Traffic {
  batchesIn: number;
  bytesIn: number;
  batchesOut: number;
  bytesOut: number;
  /** The processing time of each input batch that has received its last response. */
  batchTimes: { wallMs: number; cpuMs: number }[];
}

export class TrafficCounter {
  #traffic = createEmptyTraffic();
  /** The thread's CPU time when the first batch arrived, or when the latest batch was completed. */
  #lastCpuMs: number | undefined;

  addInputBatch(byteCount: number): void {
    this.#lastCpuMs ??= getThreadCpuMs();
    this.#traffic.batchesIn++;
    this.#traffic.bytesIn += byteCount;
  }

  addResponse(byteCount: number, wallMs: number | undefined): void {
    this.#traffic.batchesOut++;
    this.#traffic.bytesOut += byteCount;
    if (wallMs === undefined) return;
    const cpuMs = getThreadCpuMs();
    this.#traffic.batchTimes.push({ wallMs, cpuMs: cpuMs - (this.#lastCpuMs ?? cpuMs) });
    this.#lastCpuMs = cpuMs;
  }

  /** Returns the traffic since the previous call, or `undefined` if there was none. */
  takeTraffic(): Traffic | undefined {
    const traffic = this.#traffic;
    this.#traffic = createEmptyTraffic();
    return traffic.batchesIn + traffic.batchesOut > 0 ? traffic : undefined;
  }
}

function createEmptyTraffic(): Traffic {
  return { batchesIn: 0, bytesIn: 0, batchesOut: 0, bytesOut: 0, batchTimes: [] };
}
