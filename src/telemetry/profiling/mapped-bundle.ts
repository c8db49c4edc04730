import { splitLines, splitSourceMap, type SourceMapReader } from '../../common/index.ts';

/** A line in the user's source or in a package. */
export interface SourceLocation {
  file: string;
  line: number;
}

export function isInPackage({ file }: Pick<SourceLocation, 'file'>): boolean {
  return /(^|\/)node_modules\//.test(file);
}

/** The code of a bundle of format 1, or of one file in a bundle of format 2, with its source map. */
export class MappedBundle {
  /** The bundle's text before the source map comment. */
  readonly code: string;
  /** Absent if `code` is the source of the file `fileName`. */
  readonly map: SourceMapReader | undefined;
  readonly fileName: string | undefined;
  readonly lines: readonly string[];

  /** `fileName` is set if `text` has no source map. */
  constructor(text: string, fileName?: string) {
    const { code, map } = fileName ? { code: text, map: undefined } : splitSourceMap(text);
    this.code = code;
    this.map = map;
    this.fileName = fileName;
    this.lines = splitLines(this.code);
  }

  /** `line` counts from 1 and `column` from 0. The bundler's own helpers have no location. */
  locate(line: number, column = 0): SourceLocation | undefined {
    if (this.fileName) return { file: this.fileName, line };
    const found = this.map?.findOnLine(line, column);
    return found && { file: found.file, line: found.line };
  }

  /** Locates the first token of `line`, since its indentation may map to the previous line. */
  locateLine(line: number): SourceLocation | undefined {
    return this.locate(line, Math.max(0, this.lines[line - 1]?.search(/\S/) ?? 0));
  }

  getSourceLine({ file, line }: SourceLocation): string {
    return this.getSourceLines(file)[line - 1] ?? '';
  }

  /** Returns no lines if the bundle does not include the text of `file`. */
  getSourceLines(file: string): readonly string[] {
    return file === this.fileName ? this.lines : (this.map?.getSourceLines(file) ?? []);
  }
}
