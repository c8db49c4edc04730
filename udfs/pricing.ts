import { Decimal, t, task, udf } from 'tsudf';

const money = t.decimal(18, 2);
const SATURDAY = 6;

export const sale_price = udf.scalar({
  comment: "A price, discounted if the order was placed on a weekend in the customer's time zone",
  args: [
    money.named('price'),
    t.timestamp.named('placed_at'),
    t.string.nullable().named('zone').default(null),
  ],
  returns: money,
  constants: { weekend_discount: t.decimal(5, 4).default('0.15') },
  setup({ constants }) {
    const priceFactor = constants.weekend_discount.neg().plus(1);
    return (price, placedAt, zone) => {
      const local = placedAt.toZonedDateTimeISO(zone ?? task().timeZone);
      return local.dayOfWeek >= SATURDAY ? price.times(priceFactor) : price;
    };
  },
});

export const in_euros = udf.scalar({
  comment: 'A price in euros, using a map of exchange rates to the euro',
  args: [money.named('price'), t.string.named('currency')],
  returns: money,
  constants: { rates: t.map(t.string, t.decimal(12, 6)) },
  setup:
    ({ constants }) =>
    (price, currency) => {
      const rate = constants.rates.get(currency);
      if (!rate) throw new RangeError(`There is no rate for ${currency}.`);
      return price.times(rate);
    },
});

export const average_price = udf.aggregate({
  comment: 'The mean of prices, weighted by quantity',
  args: [money.named('price'), t.long.named('quantity')],
  returns: money.nullable(),
  state: t.struct({ revenue: t.decimal(38, 2), units: t.long }),
  run: {
    init: () => ({ revenue: new Decimal(0), units: 0n }),
    add: ({ revenue, units }, price, quantity) => ({
      revenue: revenue.plus(price.times(quantity.toString())),
      units: units + quantity,
    }),
    merge: (a, b) => ({ revenue: a.revenue.plus(b.revenue), units: a.units + b.units }),
    finish: ({ revenue, units }) => (units === 0n ? null : revenue.div(units.toString())),
  },
});
