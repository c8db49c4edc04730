// The `default` keyword of a property.
import type { TypeSpec } from '../spec.ts';
import { isObject } from './source.ts';

/** JSON Schema does not require a `default` to match its schema, and `default: null` often does not. */
export function isValidDefault(type: TypeSpec, value: unknown): boolean {
  if (value === null) return type.nullable;
  if (!isJson(value)) return false;
  if (type.schema?.values) return (type.schema.values as unknown[]).includes(value);
  if (type.kind === 'array' || type.schema?.isTuple) return Array.isArray(value);
  if (type.kind === 'struct' || type.kind === 'map')
    return isObject(value) && !Array.isArray(value);
  if (type.kind === 'int' || (type.kind === 'long' && type.as)) return Number.isInteger(value);
  return (
    type.kind === 'variant' || typeof value === (type.kind === 'double' ? 'number' : type.kind)
  );
}

/** Returns a copy of the default `value`, in which each missing property has its own default. */
export function completeDefault(type: TypeSpec, value: unknown): unknown {
  if (type.kind !== 'struct' || !isObject(value) || Array.isArray(value))
    return structuredClone(value);
  const entries = type.fields.flatMap(({ name, type: fieldType }) => {
    const item = Object.hasOwn(value, name)
      ? completeDefault(fieldType, value[name])
      : fieldType.schema?.default;
    return item === undefined ? [] : [[name, item]];
  });
  return { ...structuredClone(value), ...Object.fromEntries(entries) };
}

function isJson(value: unknown): boolean {
  if (!isObject(value)) return value === null || /^(?:string|number|boolean)$/.test(typeof value);
  return !('toJSON' in value) && Object.values(value).every(isJson);
}
