import { EMBED, type Parameter, type SqlFragment } from './parameters.ts';

/** `IN ()` is invalid, and `NOT IN (NULL)` would match no row. */
const EMPTY_LIST_SQL = '(SELECT NULL WHERE false)';
/**
 * Spark's time is quadratic in the number of markers, so a longer list is a subquery over arrays.
 * The plugin's `InlineSqlLists` recognizes it by `LIST_ALIAS`, and restores the semantics of a list.
 */
const MAX_MARKER_COUNT = 1000;
const LIST_ALIAS = '__tsudf_list';

/** Returns the parenthesized list for `IN`, in which each of `values` is a parameter. */
export function toSqlList(values: Iterable<Parameter> & object): SqlFragment {
  if (typeof values !== 'object' || values === null || !(Symbol.iterator in values)) {
    throw new TypeError('toSqlList takes an array, a Set or another iterable of values.');
  }
  const elements = [...values];
  return {
    [EMBED]: (bindings) => {
      if (elements.length === 0) return EMPTY_LIST_SQL;
      const subquery = elements.length > MAX_MARKER_COUNT ? bindings.addRows(elements) : undefined;
      if (subquery === undefined) return `(${bindings.addList(elements)})`;
      return `(SELECT * FROM (${subquery}) AS ${LIST_ALIAS})`;
    },
  };
}
