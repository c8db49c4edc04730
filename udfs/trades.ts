// An as-of join: SELECT * FROM with_quotes(TABLE(trades), TABLE(quotes))
import { t, udf } from 'tsudf';

export const with_quotes = udf.cogroup({
  comment: 'Adds to each trade the latest quote of its symbol at or before the time of the trade',
  partitionBy: { symbol: t.string },
  orderBy: { left: ['traded_at'], right: ['quoted_at'] },
  left: { traded_at: t.timestamp, quantity: t.long },
  right: { quoted_at: t.timestamp, price: t.decimal(18, 4) },
  returns: {
    traded_at: t.timestamp,
    quantity: t.long,
    quoted_at: t.timestamp.nullable(),
    price: t.decimal(18, 4).nullable(),
  },
  // It holds two quotes at a time, however many rows a symbol has.
  async *run(trades, quotes) {
    const reader = quotes[Symbol.asyncIterator]();
    let next = await reader.next();
    let latest;
    for await (const trade of trades) {
      while (!next.done && Temporal.Instant.compare(next.value.quoted_at, trade.traded_at) <= 0) {
        latest = next.value;
        next = await reader.next();
      }
      yield { ...trade, ...latest };
    }
  },
});
