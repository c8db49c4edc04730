const UNIT_MS: Record<string, number> = {
  us: 1e-3,
  ms: 1,
  s: 1e3,
  m: 6e4,
  min: 6e4,
  h: 36e5,
  d: 864e5,
};

/** Parses a positive duration with one of Spark's units, such as "30s", or returns `undefined`. */
export function parseDurationMs(text: string): number | undefined {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?(us|ms|s|m|min|h|d)$/i.exec(text.trim()) ?? [];
  return Math.ceil(Number(amount) * UNIT_MS[unit.toLowerCase()]!) || undefined;
}

export function formatSeconds(durationMs: number): string {
  return `${Number((durationMs / 1000).toFixed(1))} s`;
}

export function formatBytes(byteCount: number): string {
  return `${Math.round(byteCount / 2 ** 20)} MiB`;
}
