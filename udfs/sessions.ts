// Sessions that end after a timeout. The same function serves a backfill and a stream:
//   SELECT * FROM sessions(TABLE(clicks))
import { type Input, t, udf } from 'tsudf';

const sessionFields = { started_at: t.timestamp, ended_at: t.timestamp, click_count: t.int };
const session = t.struct(sessionFields);
type Session = Input<typeof session>;

const { compare } = Temporal.Instant;

export const sessions = udf.stateful({
  comment: "Groups a visitor's clicks into sessions, which end after a timeout without a click",
  partitionBy: { visitor: t.string },
  orderBy: ['clicked_at'],
  input: { clicked_at: t.timestamp },
  returns: sessionFields,
  // The open sessions, oldest first. A click that arrives out of order can join two of them.
  state: t.array(session),
  timeMode: 'event',
  eventTimeColumn: 'ended_at',
  constants: { timeout: t.dayTimeInterval.default(Temporal.Duration.from({ minutes: 30 })) },
  setup({ constants }) {
    const timeout = constants.timeout.round({ largestUnit: 'hours' });
    return {
      async onRows(clicks, { state, timers }) {
        const fragments = await Array.fromAsync(clicks, ({ clicked_at }) => ({
          started_at: clicked_at,
          ended_at: clicked_at.add(timeout),
          click_count: 1,
        }));
        const previous = state.get() ?? [];
        const open = mergeOverlapping([...previous, ...fragments]);
        if (previous[0]) timers.delete(previous[0].ended_at);
        timers.add(open[0]!.ended_at);
        state.set(open);
      },
      *onTimer(_, { state, timers }) {
        const open = state.get()!;
        yield open.shift()!;
        if (open[0]) timers.add(open[0].ended_at);
        else state.clear();
      },
    };
  },
});

function mergeOverlapping(fragments: Session[]): Session[] {
  const merged: Session[] = [];
  for (const next of fragments.toSorted((a, b) => compare(a.started_at, b.started_at))) {
    const last = merged.at(-1);
    if (!last || compare(next.started_at, last.ended_at) >= 0) merged.push({ ...next });
    else {
      if (compare(next.ended_at, last.ended_at) > 0) last.ended_at = next.ended_at;
      last.click_count += next.click_count;
    }
  }
  return merged;
}
