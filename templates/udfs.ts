import { t, udf } from 'tsudf';

// Each export becomes a SQL function of the same name. You can import any npm package.
export const slug = udf.scalar({
  args: [t.string],
  returns: t.string,
  run: (title) => (title.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).join('-'),
});
