import { inspect } from 'node:util';
import { t, udf } from 'tsudf';

const price = t.decimal(5, 2).asString();
const createInspector = (type) =>
  udf.scalar({ args: [type], returns: t.string, onError: 'null', run: (value) => inspect(value) });

export const of_decimal = createInspector(price);
export const of_float = createInspector(t.float);
export const of_double = createInspector(t.double);
export const of_nested = createInspector(t.map(t.string, t.array(price)));
export const of_struct = createInspector(t.struct({ id: t.int, size: t.int.nullable() }));

export const of_constant = udf.scalar({
  args: [],
  returns: t.string,
  constants: { rate: price },
  setup:
    ({ constants }) =>
    () =>
      constants.rate,
});

export const of_rows = udf.partition({
  input: { price: price.nullable() },
  returns: { price },
  run: (rows) => rows,
});
