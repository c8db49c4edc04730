import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Describes a module in fixtures/. `file` is its name in stacks and profiles. */
export function loadFixture(name: string) {
  const path = join(import.meta.dirname, 'fixtures', name);
  const lines = readFileSync(path, 'utf8').split('\n');
  return {
    path,
    file: `test/telemetry/fixtures/${name}`,
    /** Returns the line that ends in `comment`. */
    findLine(comment: string) {
      const index = lines.findIndex((text) => text.endsWith(`// ${comment}`));
      if (index < 0) throw new Error(`${name} has no line that is marked "${comment}".`);
      return { line: index + 1, source: lines[index]! };
    },
  };
}
