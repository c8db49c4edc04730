import Big from 'big.js';

/**
 * An exact decimal number, with the methods of big.js: `plus`, `times`, `round`, `gt` and so on.
 */
export type Decimal = Big;

/** A separate big.js constructor, so that these settings affect no other user of the library. */
export const Decimal: Big.BigConstructor = Big();

// A quotient keeps more decimal places than any Spark DECIMAL has.
Decimal.DP = 40;
// Never print an exponent.
Decimal.NE = -1e6;
Decimal.PE = 1e6;

// big.js's strict mode would throw here too, but it also rejects `price.times(2)`.
Object.assign(Decimal, {
  prototype: Object.create(Big.prototype, {
    // big.js assigns this to each value. As an own key, it breaks Vitest's diff of two values.
    constructor: { get: () => Decimal, set() {} },
    valueOf: {
      value(): never {
        throw new TypeError(
          'A Decimal cannot be used with operators such as < and +. Use its methods, such as lt(), plus() and toString().',
        );
      },
    },
  }),
});
