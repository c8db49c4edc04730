export { getRetryAfterMs } from './http-failure.ts';
export * from './policy.ts';
export * from './run-with-retry.ts';
