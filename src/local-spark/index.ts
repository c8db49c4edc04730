// Installs and starts a Spark Connect server on this machine.
export { ensureCacheDirectory } from './cache.ts';
export { findSpark, findSparkInEnvironment } from './find-spark.ts';
export { spawnProcessGroup } from './process-group.ts';
export { findRunningServer, registerRunningServer } from './running-server.ts';
export { type LocalSpark, type LocalSparkOptions, startLocalSpark } from './server.ts';
export { getPrivateServerSettings, type Settings } from './settings.ts';
export { getPluginJar, matchesVersion } from './versions.ts';
