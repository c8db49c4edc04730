// Call these functions with `TABLE(…) PARTITION BY … ORDER BY …`, ordered by time.
import { t, udf } from 'tsudf';

export const visits = udf.partition({
  comment: "Groups a visitor's clicks into visits, which end after a pause",
  input: { visitor: t.string, clicked_at: t.timestamp },
  returns: { visitor: t.string, began_at: t.timestamp, ended_at: t.timestamp, clicks: t.int },
  constants: { pause: t.dayTimeInterval.default(Temporal.Duration.from({ minutes: 30 })) },
  setup({ constants }) {
    const pauseMs = constants.pause.total('milliseconds');
    return async function* (clicks) {
      let visit;
      for await (const { visitor, clicked_at: at } of clicks) {
        if (visit && at.epochMilliseconds - visit.ended_at.epochMilliseconds > pauseMs) {
          yield visit;
          visit = undefined;
        }
        visit ??= { visitor, began_at: at, ended_at: at, clicks: 0 };
        visit.ended_at = at;
        visit.clicks++;
      }
      if (visit) yield visit;
    };
  },
});

export const smooth = udf.partition({
  comment: 'The exponential moving average of each series',
  batches: true,
  input: { series: t.string, step: t.long, value: t.double },
  returns: { series: t.string, step: t.long, smoothed: t.double },
  constants: { alpha: t.double.default(0.5) },
  setup: ({ constants: { alpha } }) =>
    async function* (batches) {
      let mean: number | undefined;
      for await (const { series, step, value } of batches) {
        const smoothed = value.map((x) => (mean = alpha * x + (1 - alpha) * (mean ?? x)));
        yield { series, step, smoothed };
      }
    },
});
