import { ANY_SRID, type Spatial, type SpecOf, type TypeSpec } from '../../sdk/types/index.ts';
import { type Column, getLayout, viewAs } from '../../arrow/index.ts';
import type { Reader } from '../reader.ts';
import { CompositeWriter } from '../writer.ts';
import { BinaryWriter, createBinaryReader } from './binary.ts';
import { IntWriter } from './numbers.ts';

export function createSpatialReader(type: TypeSpec, { children }: Column): Reader<Spatial> {
  const srids = viewAs(Int32Array, children[0]!.data);
  const readWkb = createBinaryReader(type, children[1]!);
  return (row) => ({ srid: srids[row]!, wkb: readWkb(row) });
}

export class SpatialWriter extends CompositeWriter<[IntWriter, BinaryWriter]> {
  declare readonly type: SpecOf<'geometry' | 'geography'>;

  constructor(type: TypeSpec) {
    const [srid, wkb] = getLayout(type).children;
    super(type, [new IntWriter(srid!.type), new BinaryWriter(wkb!.type)]);
  }

  write(value: unknown): void {
    const { srid, wkb } = (value ?? {}) as Partial<Spatial>;
    if (typeof srid !== 'number' || (srid | 0) !== srid || !(wkb instanceof Uint8Array)) {
      return this.writeNullOrThrow(value, '{ srid, wkb }, with an integer and a Uint8Array');
    }
    if (this.type.srid !== ANY_SRID && srid !== this.type.srid) {
      throw this.createValueError(value, `its SRID is ${srid}.`);
    }
    this.children[1].write(wkb);
    this.children[0].write(srid);
    this.length++;
  }
}
