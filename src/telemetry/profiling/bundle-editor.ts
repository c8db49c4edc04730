import remapping from '@jridgewell/remapping';
import { type AnyNode, type Function as FunctionNode, parse, type Program } from 'acorn';
import MagicString from 'magic-string';
import { formatSourceMapComment } from '../../common/index.ts';
import { isInPackage, type SourceLocation, type MappedBundle } from './mapped-bundle.ts';

/** Edits a bundle's code, and updates its source map to match. */
export class BundleEditor {
  readonly program: Program;
  readonly text: MagicString;
  readonly #bundle: MappedBundle;

  constructor(bundle: MappedBundle) {
    this.#bundle = bundle;
    this.text = new MagicString(bundle.code);
    // Without these semicolons, an edit that starts with "(" would continue the previous statement.
    this.program = parseBundle(bundle.code, (offset) => this.text.appendLeft(offset, ';'));
  }

  /** Returns the source location of a node, unless it comes from a package or from the bundler. */
  getUserLocation({ loc }: AnyNode): SourceLocation | undefined {
    const location = this.#bundle.locate(loc!.start.line, loc!.start.column);
    return location && !isInPackage(location) ? location : undefined;
  }

  generateBundle(): string {
    const { map: sourceMap, fileName } = this.#bundle;
    const edits = this.text.generateMap({ hires: 'boundary', includeContent: !sourceMap });
    const maps = [edits, sourceMap?.payload] as Parameters<typeof remapping>[0];
    const map = sourceMap ? remapping(maps, () => null) : { ...edits, sources: [fileName] };
    return `${this.text}\n${formatSourceMapComment(map)}`;
  }
}

/** Parses an ES module or a CommonJS module. `onInsertedSemicolon` receives each one's offset. */
export function parseBundle(code: string, onInsertedSemicolon?: (offset: number) => void): Program {
  const parseAs = (sourceType: 'module' | 'commonjs'): Program => {
    const offsets: number[] = [];
    const program = parse(code, {
      ecmaVersion: 'latest',
      sourceType,
      locations: true,
      onInsertedSemicolon: (offset) => void offsets.push(offset),
    });
    for (const offset of offsets) onInsertedSemicolon?.(offset);
    return program;
  };
  try {
    return parseAs('module');
  } catch {
    return parseAs('commonjs');
  }
}

export function getChildren(node: AnyNode): AnyNode[] {
  return Object.values(node)
    .flat()
    .filter((value): value is AnyNode => typeof value?.type === 'string');
}

export function isFunction(node: AnyNode): node is AnyNode & FunctionNode {
  return node.type.includes('Function');
}

/** A link of an optional chain also skips the links after it, so a chain is wrapped only as a whole. */
export function mayShortCircuit(node: AnyNode): boolean {
  if (node.type === 'CallExpression') return node.optional || mayShortCircuit(node.callee);
  return node.type === 'MemberExpression' && (node.optional || mayShortCircuit(node.object));
}
