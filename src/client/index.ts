// The Spark Connect client: its public API, and the internals that the command line also uses.
export * from './public.ts';
export { createDuplicateColumnError } from './errors.ts';
export type { ResultBatch } from './query.ts';
export { toBundle } from './registration.ts';
export { splitStatements, type Statement } from './sql/split-statements.ts';
export { quoteIdentifier, tokenizeCode } from './sql/tokenizer.ts';
