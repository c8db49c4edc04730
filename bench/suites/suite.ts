import type { Workload } from '../workloads/workload.ts';

export interface Options {
  rounds: number;
  /** The factor by which every row count is multiplied. */
  scale: number;
  /** The names of the workloads to run. All run by default. */
  only?: string[];
}

/** Markdown by section name in docs/performance.md. A name with an extension is a file in docs/. */
export type Sections = Record<string, string>;

export type Suite = (options: Options) => Promise<Sections>;

export function scaleRowCount(rowCount: number, { scale }: Options): number {
  return Math.max(2, Math.round(rowCount * scale));
}

export function selectWorkloads<W extends Pick<Workload, 'name' | 'rowCount'>>(
  workloads: W[],
  options: Options,
): W[] {
  return workloads
    .filter(({ name }) => options.only?.includes(name) ?? true)
    .map((workload) => ({ ...workload, rowCount: scaleRowCount(workload.rowCount, options) }));
}

export function logProgress(name: string, result: object): void {
  const roundNumber = (_: string, value: unknown) =>
    typeof value === 'number' ? Number(value.toPrecision(3)) : value;
  console.error(`${name}: ${JSON.stringify(result, roundNumber)}`);
}
