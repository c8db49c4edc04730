// The Parquet Variant encoding. A value's first byte has its basic type in the low two bits.

export const METADATA_VERSION = 1;
export const MAX_SHORT_STRING = 63;
/** Spark's own limit. */
export const MAX_VARIANT_BYTES = 128 * 2 ** 20;
/** The limit of Spark's JSON parser. It also ends the recursion on a cyclic value. */
export const MAX_VARIANT_DEPTH = 1000;

export const BasicType = { primitive: 0, shortString: 1, object: 2, array: 3 } as const;

/** The type of a primitive, in the upper six bits of its first byte. */
export const PrimitiveType = {
  null: 0,
  true: 1,
  false: 2,
  int8: 3,
  int16: 4,
  int32: 5,
  int64: 6,
  double: 7,
  decimal4: 8,
  decimal8: 9,
  decimal16: 10,
  date: 11,
  timestamp: 12,
  timestampNtz: 13,
  float: 14,
  binary: 15,
  string: 16,
  uuid: 20,
} as const;

/** JSON's null where `null` would mean SQL's NULL. */
export const JSON_NULL: object = JSON.rawJSON('null');
