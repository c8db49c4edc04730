import { type Fields, formatSqlType, requireFields } from '../../sdk/types/index.ts';
import type { Relation } from '../sql/plans.ts';
import { quoteIdentifier } from '../sql/tokenizer.ts';
import {
  checkLocation,
  type DataLocation,
  formatInterval,
  formatOptions,
  formatPath,
  type Interval,
  isConnector,
} from './options.ts';

export interface ReadOptions extends DataLocation {
  /** The columns, as types or as SQL such as `'id BIGINT, ts TIMESTAMP'`. By default Spark infers them. */
  schema?: Fields | string;
  /** The view's name, for SQL text that refers to it. The default is a unique name. */
  view?: string;
}

export interface ReadStreamOptions extends ReadOptions {
  path?: string | URL;
  /** The column of event times, and how long Spark waits for rows that arrive out of order. */
  watermark?: { column: string; delay: Interval };
}

/** The formats for which Spark expands each path as a glob pattern. */
const FILE_FORMAT = /^(?:avro|binaryFile|csv|json|orc|parquet|text|xml)$/i;

export function createReadRelation(
  source: ReadOptions & Pick<ReadStreamOptions, 'watermark'>,
  isStreaming: boolean,
): Relation {
  const extraKeys = ['schema', 'view', ...(isStreaming ? ['watermark'] : [])];
  checkLocation(source, isStreaming ? 'readStream' : 'read', extraKeys);
  const { format, path, table, schema, watermark } = source;
  const options = formatOptions(source.options);
  if (table !== undefined && (format !== undefined || schema !== undefined)) {
    throw new TypeError('A table has its own format and schema. Remove those options.');
  }
  if (isConnector(source) && schema !== undefined) {
    throw new TypeError('A tsudf source declares its columns in returns. Remove schema.');
  }
  const paths = (path === undefined ? [] : [path].flat()).map((item) =>
    formatPattern(item, format),
  );
  const readType =
    table === undefined
      ? ({
          case: 'dataSource',
          value: { format, schema: formatSchema(schema), options, paths },
        } as const)
      : ({ case: 'namedTable', value: { unparsedIdentifier: table, options } } as const);
  const input = { relType: { case: 'read', value: { readType, isStreaming } } } as const;
  if (watermark === undefined) return input;
  if (typeof watermark?.column !== 'string') {
    throw new TypeError("watermark must be like { column: 'ts', delay: '10 minutes' }.");
  }
  const delayThreshold = formatInterval(watermark.delay, 'watermark.delay');
  const value = { input, eventTime: watermark.column, delayThreshold };
  return { relType: { case: 'withWatermark', value } };
}

/** A file URL usually contains the project's directory, so only its `*` is a wildcard. */
function formatPattern(path: string | URL, format = 'parquet'): string {
  const text = formatPath(path);
  const isFileUrl = path instanceof URL && path.protocol === 'file:';
  return isFileUrl && FILE_FORMAT.test(format) ? text.replace(/[[\]{}?\\]/g, '\\$&') : text;
}

function formatSchema(schema: ReadOptions['schema']): string | undefined {
  if (schema === undefined || typeof schema === 'string') return schema;
  return requireFields(schema, 'schema')
    .map(({ name, type }) => `${quoteIdentifier(name)} ${formatSqlType(type)}`)
    .join(', ');
}
