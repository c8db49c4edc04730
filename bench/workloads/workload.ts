/**
 * An implementation's function-name prefix. `py` UDFs take rows, and `arrow` UDFs pyarrow arrays.
 * `fast` is a faster documented form of `ts`.
 */
export type Implementation = 'ts' | 'fast' | 'inline' | 'jvm' | 'py' | 'arrow';

export interface Workload {
  name: string;
  title: string;
  rowCount: number;
  /** The SELECT list that generates the Parquet table `input` from the row index `id`. */
  columns: string;
  /** `@` is replaced with an implementation's prefix. */
  query: string;
  /** The same query with no function, or with a built-in where the plan needs one. */
  baseline: string;
  /** The implementations that support this workload. The default is all. */
  implementations?: Implementation[];
  /** Replaces `query` for an implementation that needs different SQL. */
  queries?: Partial<Record<Implementation, string>>;
  /** The expression that is compared between implementations. The default is all columns. */
  comparedColumns?: string;
  cached?: boolean;
  /** A Python function that creates the views that `queries` need. */
  pythonSetup?: string;
}

export function getQuery(workload: Workload, implementation: Implementation): string {
  return workload.queries?.[implementation] ?? workload.query.replaceAll('@', `${implementation}_`);
}

/** A workload of one call on one column. */
export function createSingleCallWorkload(
  name: string,
  column: string,
): Pick<Workload, 'columns' | 'query' | 'baseline'> {
  return {
    columns: `${column} AS x`,
    query: `SELECT @${name}(x) FROM input`,
    baseline: 'SELECT x FROM input',
  };
}

/** 46 bytes. */
export const TEXT = `concat('order ', lpad(id, 9, '0'), ' for ', left(md5(string(id)), 14), '@example.com')`;

export const EVENT = `to_json(named_struct(
  'id', id,
  'user', named_struct('name', left(md5(string(id)), 12), 'country', elt(int(id % 3) + 1, 'DE', 'US', 'JP')),
  'tags', array('web', 'returning'),
  'amount', id % 1000 / 4))`;
