// The formats of a bundle, and their cache. This loads no module, so a server process can import it.
export { ArchiveReader, MAX_ARCHIVE_ENTRIES } from './archive-reader.ts';
export { type ArchiveInput, writeArchive } from './archive-writer.ts';
export { getCacheDirectory, readCacheFile, writeCacheFile } from './cache.ts';
export {
  compactBundle,
  createChunkReader,
  encodeChunkLine,
  encodeCompactBundle,
  expandBundle,
  findMissingChunks,
  listDetachedChunks,
  readCachedChunk,
  storeChunk,
} from './chunks.ts';
export {
  computeHash,
  decodeText,
  encodeHeader,
  getBody,
  getUnpackedSize,
  isBundle,
  MAX_BUNDLE_BYTES,
  MAX_TEXT_BYTES,
  readDescription,
  replaceHeader,
} from './header.ts';
export { restorePrivateDirectory } from './private-directory.ts';
