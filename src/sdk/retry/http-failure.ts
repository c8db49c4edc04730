// Reads the HTTP status and `Retry-After` from a thrown Response or an HTTP client's error.

interface HttpFailure {
  name?: unknown;
  retryAfterMs?: unknown;
  /** fetch, axios and Octokit. */
  status?: unknown;
  /** got and undici. */
  statusCode?: unknown;
  headers?: unknown;
  response?: HttpFailure;
  cause?: HttpFailure;
  /** The AWS SDK. */
  $metadata?: { httpStatusCode?: unknown };
  $response?: HttpFailure;
  $retryable?: unknown;
}

/** Request Timeout, Conflict, Too Early and Too Many Requests. */
const RETRYABLE_STATUS_CODES = new Set([408, 409, 425, 429]);
/** AWS services report throttling and timeouts with status 400 or 403, under these error names. */
const AWS_TRANSIENT_NAME =
  /Throttl|ThroughputExceeded|TooManyRequests|SlowDown|^(Bandwidth|Request)?LimitExceeded|^RequestTimeout|^PriorRequestNotComplete|^TransactionInProgress/;
const MAX_CAUSE_DEPTH = 4;

/** Returns true if the status means that the request is invalid, so that a retry would fail too. */
export function isBadRequest(thrown: unknown): boolean {
  const failures = listFailures(thrown);
  if (findExplicitDelayMs(failures) !== undefined || failures.some(isAwsTransient)) return false;
  const status = failures
    .flatMap((failure) => [failure.status, failure.statusCode, failure.$metadata?.httpStatusCode])
    .find((value) => typeof value === 'number');
  return (
    status !== undefined && status >= 400 && status < 500 && !RETRYABLE_STATUS_CODES.has(status)
  );
}

export function getRetryAfterMs(thrown: unknown): number | undefined {
  const failures = listFailures(thrown);
  const explicitMs = findExplicitDelayMs(failures);
  if (explicitMs !== undefined) return explicitMs;
  const header = failures.map(readRetryAfterHeader).find((value) => value != null);
  if (header == null) return undefined;
  const seconds = Number(header);
  const ms = Number.isNaN(seconds) ? Date.parse(String(header)) - Date.now() : seconds * 1000;
  return Number.isNaN(ms) ? undefined : Math.max(ms, 0);
}

/** Returns `thrown`, its causes, and the response of each, outermost first. */
function listFailures(thrown: unknown): HttpFailure[] {
  const failures: (HttpFailure | undefined)[] = [];
  let error = thrown as HttpFailure | undefined;
  for (let depth = 0; error && depth <= MAX_CAUSE_DEPTH; depth++, error = error.cause) {
    failures.push(error, error.response, error.$response);
  }
  return failures.filter((failure) => failure != null);
}

function findExplicitDelayMs(failures: HttpFailure[]): number | undefined {
  return failures
    .map((failure) => failure.retryAfterMs)
    .find((value): value is number => typeof value === 'number' && value >= 0);
}

function isAwsTransient({ name, $metadata, $retryable }: HttpFailure): boolean {
  return Boolean($metadata && ($retryable || AWS_TRANSIENT_NAME.test(String(name))));
}

function readRetryAfterHeader({ headers }: HttpFailure): unknown {
  if (typeof headers !== 'object' || headers === null) return undefined;
  if ('get' in headers && typeof headers.get === 'function') return headers.get('retry-after');
  const [, value] = Object.entries(headers).find(([name]) => /^retry-after$/i.test(name)) ?? [];
  // undici collects a repeated header in an array.
  return Array.isArray(value) ? value[0] : value;
}
