// Loads bundles into the current thread, and caches the results of their functions' `setup`.
export * from './format/index.ts';
export { removeUnpackedFiles, restoreUnpackedFiles } from './bundled-files.ts';
export {
  findFunction,
  type Functions,
  getDefinitionSite,
  loadModule,
  registerLoadedModule,
} from './load.ts';
export { restoreLoadedBundles } from './loaded-bundles.ts';
export { RUNTIME_MODULE, SDK_URL_VARIABLE } from './served-sources.ts';
export { readSourceFiles } from './source-files.ts';
export {
  acquireRun,
  disposeAllSetups,
  disposeModuleSetups,
  disposeSetups,
  disposeStaleSetups,
} from './setup.ts';
export { describeThrown, toUserError } from './user-errors.ts';
export { getPackageName } from './worker-packages.ts';
