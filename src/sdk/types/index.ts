// The type system as tsudf's other directories use it. The public API is in ../index.ts.
export {
  createAnyType,
  isType,
  requireBareType,
  requireFields,
  requireType,
  toField,
  toFields,
  toType,
} from './builder.ts';
export { type AnyType, isTypeFactory } from './catalog.ts';
export { suspendFieldOrderCheck } from './field-order.ts';
export type * from './infer.ts';
export * from './spec.ts';
