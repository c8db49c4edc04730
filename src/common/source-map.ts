// Node's --enable-source-maps is not used: it parses every map when its module loads, and turns a
// source name such as "udfs/text.ts" into a URL.
import { SourceMap, type SourceMapPayload, type SourceMapping } from 'node:module';

const COMMENT_PREFIX = '//# sourceMappingURL=data:application/json;base64,';

/** As in V8's profiles and in acorn, `line` counts from 1 and `column` from 0. */
export interface SourcePosition {
  file: string;
  line: number;
  column: number;
}

export function formatSourceMapComment(payload: object): string {
  return `${COMMENT_PREFIX}${Buffer.from(JSON.stringify(payload)).toString('base64')}\n`;
}

/** Splits `text` into its code and the inline source map at its end, if it has one. */
export function splitSourceMap(text: string): { code: string; map: SourceMapReader | undefined } {
  const offset = text.lastIndexOf(COMMENT_PREFIX);
  if (offset < 0) return { code: text, map: undefined };
  const json = Buffer.from(text.slice(offset + COMMENT_PREFIX.length), 'base64').toString();
  return { code: text.slice(0, offset), map: new SourceMapReader(JSON.parse(json)) };
}

export function splitLines(text: string): string[] {
  return text.split(/\r\n|[\n\r\u2028\u2029]/);
}

/** Maps positions in generated code to the source files. It decodes the mappings on first use. */
export class SourceMapReader {
  readonly payload: SourceMapPayload;
  #map: SourceMap | undefined;
  readonly #linesByFile = new Map<string, string[]>();

  constructor(payload: object) {
    this.payload = payload as SourceMapPayload;
  }

  /** Uses the last mapping at or before this position, even if it is on an earlier line. */
  findPreceding(line: number, column: number): SourcePosition | undefined {
    return toSourcePosition(this.#findMapping(line, column));
  }

  /** Uses the last mapping of `line` at or before `column`, or else the first mapping of `line`. */
  findOnLine(line: number, column: number): SourcePosition | undefined {
    const findBefore = (maxColumn: number): SourceMapping | undefined => {
      const mapping = this.#findMapping(line, maxColumn);
      return mapping?.generatedLine === line - 1 ? mapping : undefined;
    };
    const preceding = findBefore(column);
    if (preceding) return toSourcePosition(preceding);
    let first: SourceMapping | undefined;
    for (let next = findBefore(Infinity); next; next = findBefore(next.generatedColumn - 1)) {
      first = next;
    }
    return toSourcePosition(first);
  }

  /** Returns no lines if the map does not include the text of `file`. */
  getSourceLines(file: string): readonly string[] {
    return this.#linesByFile.getOrInsertComputed(file, () => {
      const text = this.payload.sourcesContent?.[this.payload.sources.indexOf(file)];
      return text == null ? [] : splitLines(text);
    });
  }

  #findMapping(line: number, column: number): SourceMapping | undefined {
    const mapping = (this.#map ??= new SourceMap(this.payload)).findEntry(line - 1, column);
    return 'generatedLine' in mapping ? mapping : undefined;
  }
}

function toSourcePosition(mapping: SourceMapping | undefined): SourcePosition | undefined {
  if (mapping?.originalSource === undefined) return undefined;
  const { originalSource, originalLine, originalColumn } = mapping;
  return { file: originalSource, line: originalLine + 1, column: originalColumn };
}
