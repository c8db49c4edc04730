// The options with which a query continues after a row has failed.
import { createIntegerRule, createOptionalRule, type OptionRule } from './validate.ts';

export type OnError = 'fail' | 'null' | 'capture';

export interface ErrorOptions<E extends OnError> {
  /**
   * A failed row fails the query (the default), has the result NULL, or has the result
   * `{ value, error }`. In a table function, 'null' ends the output of that input row.
   */
  onError?: E;
  /** Fails the task regardless of `onError` when more rows than this have failed in it. */
  maxErrorsPerTask?: number;
}

/** `ErrorOptions` with the default filled in. */
export interface ErrorPolicy {
  readonly onError: OnError;
  readonly maxErrorsPerTask?: number;
}

/** `modes` are the kind's values of `onError` other than 'fail'. */
export function createErrorRules(modes: readonly OnError[]): Record<string, OptionRule> {
  const allModes = ['fail', ...modes];
  return {
    onError: createOptionalRule(formatModes(allModes), (mode) => allModes.includes(mode), 'fail'),
    maxErrorsPerTask: createIntegerRule(0),
  };
}

export function findErrorOptionProblems(
  { onError, maxErrorsPerTask }: Partial<ErrorPolicy>,
  modes: readonly OnError[],
): string[] {
  if (maxErrorsPerTask === undefined || onError !== 'fail') return [];
  return [`maxErrorsPerTask needs onError to be ${formatModes(modes)}.`];
}

function formatModes(modes: readonly string[]): string {
  const list = modes.map((mode) => `'${mode}'`).join(', ');
  return list.replace(/, (?!.*,)/, ' or ');
}
