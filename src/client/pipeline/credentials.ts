// Keeps the credentials in the options of reads and writes out of errors. The plugin keeps them out
// of Spark's UI and event log.
import { unescape } from 'node:querystring';
import { isCredentialName } from '../../common/index.ts';
import { SparkError } from '../errors.ts';
import type { DataLocation } from './options.ts';

const URL_PASSWORD = /:\/\/[^\s:/@]*:([^\s/]+)@/g;
/** A parameter of a URL, of a connection string or of Kafka's `sasl.jaas.config`. */
const ASSIGNMENT =
  /(?<![\w.-])([\w.-]+)=(?=(?:"([^"]*)"|'([^']*)'|\{([^}]*)\}|([^\s&;]{1,4096})))/g;
/** An HTTP header, as a line of text. */
const HEADER_LINE = /^([\w-]+): +(.+)/gm;
/** The token after a scheme such as `Bearer`, or a cookie's value. An error may quote only that. */
const CREDENTIAL_PART = /(?:^[A-Za-z]+ (?=\S+$)|(?:^|; ?)[\w.-]+=)([^\s;]{8,})/g;
/** Masking a shorter value, or a flag, would garble unrelated text. */
const TRIVIAL_VALUE = /^(?:.{0,3}|true|false)$/is;

/** The credentials that one session has sent. */
export class Credentials {
  readonly #values = new Set<string>();

  add({ path, options }: DataLocation): void {
    for (const value of findCredentials([path, options], false)) {
      this.#values.add(value);
      for (const [, part] of value.matchAll(CREDENTIAL_PART)) this.#values.add(part!);
    }
  }

  /** Returns `error` with each credential masked. A later query of a view can also quote one. */
  async redactError(error: unknown): Promise<unknown> {
    if (this.#values.size === 0 || !(error instanceof SparkError)) return error;
    const { createRedact } = await import('../../telemetry/index.ts');
    return copyError(
      error,
      createRedact(this.#values.values().filter((value) => !TRIVIAL_VALUE.test(value))),
    );
  }
}

/** Returns the strings in `value` that are credentials: all of them if `isCredential` is true. */
export function findCredentials(value: unknown, isCredential: boolean): string[] {
  if (typeof value === 'string' || value instanceof URL) {
    return isCredential ? [String(value)] : findEmbeddedCredentials(String(value));
  }
  if (value instanceof Uint8Array) return isCredential ? [value.toBase64()] : [];
  if (typeof value !== 'object' || value === null) return [];
  return (value instanceof Map ? [...value] : Object.entries(value)).flatMap(([key, item]) =>
    findCredentials(item, isCredential || isCredentialName(String(key))),
  );
}

function findEmbeddedCredentials(text: string): string[] {
  const assignedValues = [...text.matchAll(ASSIGNMENT), ...text.matchAll(HEADER_LINE)]
    .filter(([, name]) => isCredentialName(name!))
    .map((match) => match.slice(2).join(''));
  const passwords = text.matchAll(URL_PASSWORD).map(([, password]) => password!);
  // A driver reports the decoded value.
  return [...assignedValues, ...passwords].flatMap((value) => [
    ...new Set([value, unescape(value)]),
  ]);
}

function copyError(error: SparkError, redact: (text: string) => string): SparkError {
  const { message, errorClass, sqlState, cause } = error;
  const parameters = Object.entries(error.parameters).map(([name, value]) => [name, redact(value)]);
  return new SparkError(redact(message), {
    errorClass,
    sqlState,
    parameters: Object.fromEntries(parameters),
    cause: cause instanceof SparkError ? copyError(cause, redact) : cause,
  });
}
