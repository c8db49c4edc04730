// Installs and caches what the Spark tests need. `npm test` runs this while the Scala suites leave
// a core idle. It is optional, since each test also installs what it needs.
import { join } from 'node:path';
import { connect } from '../../src/client/index.ts';
import { findSpark } from '../../src/local-spark/index.ts';
import { fetchDeltaJars, fetchTestCatalogJars } from './jars.ts';
import { ROOT } from './process.ts';
import { preparePySpark } from './python.ts';
import { startSpark } from './servers.ts';
import { findClassArchiveOptions } from './startup-cache.ts';

/** A local Spark archives its loaded classes when it stops, so this runs typical statements first. */
async function writeClassArchive() {
  await using server = await startSpark();
  await using spark = await connect(server.url);
  await spark.register(join(ROOT, 'udfs', 'text.ts'));
  await spark.sql`CREATE TABLE titles PARTITIONED BY (id) AS SELECT string(id) title, id FROM range(2)`;
  await spark.sql`SELECT slug(title), count(*), rank() OVER (ORDER BY max(id))
    FROM titles JOIN range(2) USING (id) GROUP BY 1 ORDER BY 1`;
  await spark.sql`FROM tsudf_logs()`;
}

const [{ home }] = await Promise.all([
  preparePySpark(),
  findSpark('4.2'),
  fetchDeltaJars().then(fetchTestCatalogJars),
]);
if (!(await findClassArchiveOptions(home))) await writeClassArchive();
