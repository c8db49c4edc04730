import { MappedBundle } from '../telemetry/index.ts';
import { ArchiveReader, createChunkReader, decodeText, readDescription } from './format/index.ts';
import { getProjectName } from './loaded-bundles.ts';
import { isModule } from './unpack.ts';

/** Returns the project's modules in `bundle`, with their source text. It runs none of them. */
export function readSourceFiles(bundle: Uint8Array): MappedBundle[] {
  const { contents } = readDescription(bundle);
  if (!contents) return [new MappedBundle(decodeText(bundle))];
  const reader = new ArchiveReader(contents.code!, createChunkReader(bundle));
  return reader.entries.flatMap((entry) => {
    const text = decodeText(reader.readBytes(entry.size));
    const name = entry.hasSourceMap ? undefined : getProjectName(contents.projectPath, entry.path);
    return isModule(entry) ? new MappedBundle(text, name) : [];
  });
}
