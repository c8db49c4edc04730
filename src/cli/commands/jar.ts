import { findSparkInEnvironment, getPluginJar } from '../../local-spark/index.ts';

export async function runJar({ spark }: { spark?: string }): Promise<void> {
  console.log(getPluginJar(spark ?? (await findSparkInEnvironment())?.version));
}
