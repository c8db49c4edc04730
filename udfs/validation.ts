import { t, udf } from 'tsudf';
import { z } from 'zod';

/** A web app can import this schema to validate its order form. */
export const Order = z.object({
  email: z.email(),
  quantity: z.int().min(1).max(1000),
  coupon: z
    .string()
    .regex(/^[A-Z0-9]{4,12}$/, 'Must be 4 to 12 uppercase letters or digits')
    .nullable(),
});

export const order_problems = udf.scalar({
  comment: 'The validation errors of an order, or an empty array',
  // The arguments are nullable, because a NULL must be reported and must not skip the call.
  args: [
    t.string.nullable().named('email'),
    t.int.nullable().named('quantity'),
    t.string.nullable().named('coupon').default(null),
  ],
  returns: t.array(t.struct({ field: t.string, problem: t.string })),
  run(email, quantity, coupon) {
    const issues = Order.safeParse({ email, quantity, coupon }).error?.issues ?? [];
    return issues.map(({ path, message }) => ({ field: path.join('.'), problem: message }));
  },
});
