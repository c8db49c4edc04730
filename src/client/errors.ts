interface SparkErrorDetails extends ErrorOptions {
  errorClass?: string;
  sqlState?: string;
  parameters?: Record<string, string>;
}

/** An error that Spark reported, or a failure to connect to Spark. */
export class SparkError extends Error {
  override readonly name = 'SparkError';
  /** Spark's error condition, such as `TABLE_OR_VIEW_NOT_FOUND`. */
  readonly errorClass: string | undefined;
  readonly sqlState: string | undefined;
  /** The message's parameters, by name. */
  readonly parameters: Record<string, string>;
  /** The stack frames of the TypeScript function that threw, if any. */
  readonly functionStack: string | undefined;

  constructor(message: string, details: SparkErrorDetails = {}) {
    super(message, details.cause ? { cause: details.cause } : undefined);
    this.errorClass = details.errorClass;
    this.sqlState = details.sqlState;
    this.parameters = details.parameters ?? {};
    // V8 indents frames with spaces, and the JVM with a tab.
    this.functionStack = message.match(/^ +at .+/gm)?.join('\n');
  }
}

export function createDuplicateColumnError(name: string): TypeError {
  return new TypeError(`The result has several columns named ${name}. Rename them with AS.`);
}
