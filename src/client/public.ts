// The public API, which programs import as `tsudf/connect`.
export {
  type LocalSpark,
  type LocalSparkOptions,
  type Settings,
  startLocalSpark,
} from '../local-spark/index.ts';
export { connect, type ConnectOptions } from './connect.ts';
export { SparkError } from './errors.ts';
export type { Interval, OptionValue } from './pipeline/options.ts';
export type { BatchProgress } from './pipeline/progress.ts';
export type { ReadOptions, ReadStreamOptions } from './pipeline/read.ts';
export type { StreamingQuery } from './pipeline/streaming-query.ts';
export type { Trigger, WriteOptions, WriteStreamOptions } from './pipeline/write.ts';
export { toSqlList } from './sql/list.ts';
export type { Parameter, SqlFragment, SqlValue } from './sql/parameters.ts';
export type { Query, QueryOptions, Row } from './query.ts';
export {
  type Module,
  type RegisterOptions,
  registrationSql,
  type UploadOptions,
} from './registration.ts';
export type { Progress } from './rpc/responses.ts';
export type { Session } from './session.ts';
export type { TlsOptions } from './rpc/transport.ts';
export type { View } from './view.ts';
