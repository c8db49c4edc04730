import type { SpecOf, TypeSpec } from '../../sdk/types/index.ts';
import { asBuffer, type Column, getLayout, takeRows } from '../../arrow/index.ts';
import { createReadError, formatValue, prependErrorPath } from '../errors.ts';
import type { Reader, ReaderFactory } from '../reader.ts';
import { CompositeWriter, type Writer } from '../writer.ts';
import { ListWriter } from './array.ts';
import { isRecord, type Row } from './struct.ts';

export function createMapReader(
  type: SpecOf<'map'>,
  { offsets, children: [entries] }: Column,
  path: string,
  createChildReader: ReaderFactory,
): Reader {
  const readKey = createChildReader(
    { ...type.key, nullable: false },
    entries!.children[0]!,
    `${path}.key`,
  );
  const readValue = createChildReader(type.value, entries!.children[1]!, `${path}.value`);
  const createDuplicateError = (map: object): Error =>
    createReadError(formatValue(map), type, path, 'it repeats a key. Pass map_entries() of it.');
  if (type.schema) {
    return (row) => {
      let record: Row = {};
      for (let i = offsets[row]!; i < offsets[row + 1]!; i++) {
        const key = readKey(i) as string;
        if (Object.hasOwn(record, key)) throw createDuplicateError(record);
        // An assignment to `__proto__` would set the prototype.
        if (key === '__proto__') record = { ...record, [key]: readValue(i) };
        else record[key] = readValue(i);
      }
      return record;
    };
  }
  return (row) => {
    const map = new Map();
    const start = offsets[row]!;
    const end = offsets[row + 1]!;
    for (let i = start; i < end; i++) map.set(readKey(i), readValue(i));
    if (map.size === end - start) return map;
    throw createDuplicateError(map);
  };
}

class EntryWriter extends CompositeWriter<[key: Writer, value: Writer]> {
  write(): never {
    throw new Error('An entry is written with writeEntry().');
  }

  writeEntry(key: unknown, value: unknown): void {
    const { 0: keys, 1: values } = this.children;
    try {
      keys.write(key);
      values.write(value);
    } catch (error) {
      if (keys.length === this.length) throw prependErrorPath(error, '.key');
      throw prependErrorPath(error, `[${formatValue(key)}]`, true);
    }
    this.length++;
  }
}

/** For each Spark type, the `typeof` of the keys that stay distinct when they are stored. */
const LOSSLESS_KEY_TYPES: Partial<Record<TypeSpec['kind'], string>> = {
  string: 'string',
  boolean: 'boolean',
  byte: 'number',
  short: 'number',
  int: 'number',
  long: 'bigint',
  double: 'number',
};

export class MapWriter extends ListWriter<EntryWriter> {
  declare readonly type: SpecOf<'map'>;
  readonly #losslessKeyType: string | undefined;
  readonly #scratchKeys: Writer;

  constructor(type: SpecOf<'map'>, createChildWriter: (type: TypeSpec) => Writer) {
    const key = { ...type.key, nullable: false };
    const entries = getLayout(type).children[0]!.type;
    super(type, new EntryWriter(entries, [createChildWriter(key), createChildWriter(type.value)]));
    const keyType = key.kind === 'long' && key.as ? 'number' : LOSSLESS_KEY_TYPES[key.kind];
    // A codec may encode two keys as the same value.
    this.#losslessKeyType = key.codec ? undefined : keyType;
    this.#scratchKeys = createChildWriter(key);
  }

  write(value: unknown): void {
    try {
      if (value instanceof Map) this.#writeMap(value);
      else if (this.#losslessKeyType === 'string' && isRecord(value)) {
        for (const key of Object.keys(value)) {
          const item = value[key];
          if (item !== undefined || !this.type.schema) this.child.writeEntry(key, item);
        }
      } else if (this.type.key.codec && isRecord(value))
        this.#writeMap(new Map(Object.entries(value)));
      else return this.writeNullOrThrow(value, this.type.schema ? 'an object' : 'a Map');
    } catch (error) {
      this.truncate(this.length);
      throw error;
    }
    this.addRow(this.child.length);
  }

  #writeMap(map: Map<unknown, unknown>): void {
    let isLossless = true;
    for (const [key, value] of map) {
      this.child.writeEntry(key, value);
      isLossless &&= typeof key === this.#losslessKeyType;
    }
    if (!isLossless && map.size > 1 && this.#countDistinct([...map.keys()]) < map.size) {
      throw this.createValueError(map, 'two of its keys are the same in Spark.');
    }
  }

  /** A Map distinguishes equal objects, and numbers that round to the same stored value. */
  #countDistinct(keys: unknown[]): number {
    this.#scratchKeys.writeAll(keys);
    const column = this.#scratchKeys.finish();
    return new Set(keys.map((_, row) => computeFingerprint(takeRows(column, [row])))).size;
  }
}

function computeFingerprint({ validity, offsets, data, children }: Column): string {
  const parts = [validity.join(), offsets.join(), asBuffer(data).toString('hex')];
  return `${parts.join(';')}(${children.map(computeFingerprint).join()})`;
}
