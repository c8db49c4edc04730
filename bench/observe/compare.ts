const MIN_ROUNDS = 5;

type Run = () => Promise<unknown>;

/**
 * Times the two runs in pairs for `seconds`, after one warm-up pair, and alternates their order.
 * Returns the median times, and the quartiles of the per-pair overhead of `runInstrumented`.
 */
export async function compareRuns(runBaseline: Run, runInstrumented: Run, seconds: number) {
  await runBaseline();
  await runInstrumented();
  const pairs: [number, number][] = [];
  const deadline = performance.now() + seconds * 1000;
  while (pairs.length < MIN_ROUNDS || performance.now() < deadline) {
    if (pairs.length % 2 === 0)
      pairs.push([await measureMs(runBaseline), await measureMs(runInstrumented)]);
    else
      pairs.push(
        [await measureMs(runInstrumented), await measureMs(runBaseline)].toReversed() as [
          number,
          number,
        ],
      );
  }
  const overheadPercents = pairs.map(
    ([baselineMs, instrumentedMs]) => (instrumentedMs / baselineMs - 1) * 100,
  );
  const formatQuantile = (fraction: number): string =>
    `${quantile(overheadPercents, fraction).toFixed(1)}%`;
  const getMedianMs = (side: 0 | 1): number =>
    Number(
      quantile(
        pairs.map((pair) => pair[side]),
        0.5,
      ).toFixed(1),
    );
  return {
    pairs: pairs.length,
    'off, ms': getMedianMs(0),
    'on, ms': getMedianMs(1),
    cost: formatQuantile(0.5),
    quartiles: `${formatQuantile(0.25)} to ${formatQuantile(0.75)}`,
  };
}

function quantile(values: number[], fraction: number): number {
  return values.toSorted((a, b) => a - b)[Math.round((values.length - 1) * fraction)]!;
}

export async function measureMs(run: Run): Promise<number> {
  const start = performance.now();
  await run();
  return performance.now() - start;
}
