/** The component at fault: the user's code, the worker, or the client that broke the protocol. */
export type ErrorKind = 'user' | 'worker' | 'protocol';

/** The fields of a `TsudfError`. Unlike the class, they survive `postMessage` and IPC. */
export interface ErrorData {
  kind: ErrorKind;
  message: string;
  /** The name of the error that the user's code threw, such as "TypeError". */
  errorClass?: string | undefined;
  /** The stack trace to show. For a user error, it has only frames in the user's files. */
  traceback?: string | undefined;
}

/** The input of a call that has failed or stalled, redacted and truncated. */
export interface InputText {
  /** To append to an error's message. Each line starts with a line break. */
  lines: string;
  /** To add to a log record's context. */
  context: Record<string, string>;
}

type ErrorDetails = Pick<ErrorData, 'errorClass' | 'traceback'> & ErrorOptions;

/**
 * The one type of a stream's error, from the thread that runs the function to the gRPC response.
 */
export class TsudfError extends Error implements ErrorData {
  override readonly name: string = 'TsudfError';
  readonly kind: ErrorKind;
  readonly errorClass: string | undefined;
  readonly traceback: string | undefined;

  constructor(kind: ErrorKind, message: string, details: ErrorDetails = {}) {
    super(message, details);
    this.kind = kind;
    this.errorClass = details.errorClass;
    this.traceback = details.traceback;
  }

  /**
   * Returns `thrown` if it is a `TsudfError`. The runtime wraps whatever user code throws, so any
   * other value is a defect of the worker, and becomes an error of the kind 'worker'.
   */
  static from(thrown: unknown): TsudfError {
    if (thrown instanceof TsudfError) return thrown;
    const traceback = thrown instanceof Error ? thrown.stack : undefined;
    return new TsudfError('worker', String(thrown), { traceback, cause: thrown });
  }

  static fromData({ kind, message, errorClass, traceback }: ErrorData): TsudfError {
    return new TsudfError(kind, message, { errorClass, traceback });
  }

  toData(): ErrorData {
    const { kind, message, errorClass, traceback } = this;
    return { kind, message, errorClass, traceback };
  }

  /** Returns a copy whose message ends with `suffix`. */
  append(suffix: string): TsudfError {
    return new TsudfError(this.kind, this.message + suffix, {
      ...this.toData(),
      cause: this.cause,
    });
  }

  /**
   * Returns a copy with `redactText` applied to each text. Spark shows errors in its log and UI.
   */
  redact(redactText: (text: string) => string): TsudfError {
    return new TsudfError(this.kind, redactText(this.message), {
      errorClass: this.errorClass && redactText(this.errorClass),
      traceback: this.traceback && redactText(this.traceback),
      cause: this.cause,
    });
  }
}

export function createUserError(message: string): TsudfError {
  return new TsudfError('user', message);
}

export function createProtocolError(message: string): TsudfError {
  return new TsudfError('protocol', message);
}
