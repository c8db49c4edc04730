// Whole queries on a real Spark, with spark.tsudf.profile set to `off` and to `cpu`.
import { connect, startLocalSpark } from '../../src/client/index.ts';
import { compareRuns } from './compare.ts';

const formatRange = (rowCount: number): string => `range(0, ${rowCount}, 1, 2)`;
const TEXT = `'{"id":' || id || ',"name":"user ' || id || '","city":"Lisbon"}'`;

const QUERIES = {
  plus_one: `SELECT max(plus_one(id)) FROM ${formatRange(15e6)}`,
  to_upper: `SELECT count(to_upper(${TEXT})) FROM ${formatRange(3e6)}`,
  json_name: `SELECT count(json_name(${TEXT})) FROM ${formatRange(2e6)}`,
  split_fields: `SELECT count(field) FROM ${formatRange(1e6)}, LATERAL split_fields(${TEXT})`,
};

export async function measureProfiling(bundle: Uint8Array, seconds: number): Promise<object> {
  await using server = await startLocalSpark({ settings: { 'spark.master': 'local[2]' } });
  await using unprofiled = await connect(server.url);
  await using profiled = await connect(server.url, { settings: { 'spark.tsudf.profile': 'cpu' } });
  await Promise.all([unprofiled.register(bundle), profiled.register(bundle)]);
  const results: Record<string, object> = {};
  for (const [name, sql] of Object.entries(QUERIES)) {
    results[name] = await compareRuns(
      () => unprofiled.query(sql),
      () => profiled.query(sql),
      seconds,
    );
  }
  return results;
}
