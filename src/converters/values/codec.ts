// `.withCodec`. A codec never receives NULL.
import type { Codec, TypeSpec } from '../../sdk/types/index.ts';
import type { Column } from '../../arrow/index.ts';
import { formatValue, ValueError } from '../errors.ts';
import type { Reader } from '../reader.ts';
import { Writer } from '../writer.ts';

/** Each read decodes again, because a function may mutate the decoded value. */
export function createDecodingReader({ decode }: Codec, readStored: Reader, path: string): Reader {
  return (row) => {
    const stored = readStored(row);
    if (stored == null) return stored;
    try {
      return decode(stored);
    } catch (thrown) {
      throw createCodecError('decode', stored, thrown, path);
    }
  };
}

export function createEncoder({ encode }: Codec): (value: unknown) => unknown {
  return (value) => {
    if (value == null) return value;
    try {
      return encode(value);
    } catch (thrown) {
      throw createCodecError('encode', value, thrown);
    }
  };
}

function createCodecError(method: string, value: unknown, thrown: unknown, path = ''): ValueError {
  const isError = Error.isError(thrown);
  const reason = `the codec threw ${isError ? String(thrown) : formatValue(thrown)}`;
  const error = new ValueError(`Cannot ${method} ${formatValue(value)}`, reason, path);
  // The codec's own frames give the user's file and line.
  if (isError) error.stack = thrown.stack;
  return error;
}

/** Passes each value through `map` to another writer. */
export class MappingWriter extends Writer {
  readonly #target: Writer;
  readonly #map: (value: unknown) => unknown;

  constructor(type: TypeSpec, target: Writer, map: (value: unknown) => unknown) {
    super(type);
    this.#target = target;
    this.#map = map;
  }

  get byteLength(): number {
    return this.#target.byteLength;
  }

  write(value: unknown): void {
    this.#target.write(this.#map(value));
    this.length++;
  }

  override writeNull(): void {
    this.writeNullSlot();
  }

  override truncate(length: number): void {
    this.#target.truncate(length);
    this.length = this.#target.length;
  }

  protected writeNullSlot(): void {
    this.#target.writeNull();
    this.length++;
  }

  protected transferBuffers(column: Column): void {
    Object.assign(column, this.#target.finish());
  }
}
