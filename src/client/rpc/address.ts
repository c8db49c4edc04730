/** A parsed connection string, `sc://HOST:PORT/;key=value;…`. */
export interface Address {
  /** `HOST:PORT`. It contains no secret, so error messages may include it. */
  target: string;
  isLoopback: boolean;
  tls: boolean;
  token?: string;
  userId?: string;
  userAgent?: string;
  sessionId?: string;
  /** Unset when keep-alive pings are off. */
  keepalive?: { timeMs: number; timeoutMs: number; withoutCalls: boolean };
  headers: Map<string, string>;
}

const DEFAULT_PORT = 15002;
const ADDRESS_PATTERN = /^sc:\/\/(\[[\da-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?(?:\/(?:;(.*))?)?$/is;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

// `problem` must not quote the connection string or its values, which may contain a token.
function createAddressError(problem: string): TypeError {
  return new TypeError(`Invalid Spark Connect address: ${problem}.`);
}

export function parseAddress(url: string): Address {
  const [, host, port = DEFAULT_PORT, query = ''] = ADDRESS_PATTERN.exec(url.trim()) ?? [];
  if (!host || Number(port) > 65535) {
    throw createAddressError('write it as sc://HOST:PORT, or sc://HOST:PORT/;key=value;key=value');
  }
  const parameters = new AddressParameters(query);
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/i.test(host);
  const token = parameters.take('token') ?? process.env.SPARK_CONNECT_AUTHENTICATE_TOKEN;
  const sessionId = parameters.take('session_id');
  if (sessionId !== undefined && !UUID.test(sessionId))
    throw createAddressError('session_id must be a UUID');
  if (token && !isHeaderValue(token)) throw createAddressError('the token must be printable ASCII');
  const keepalive = {
    timeMs: parameters.takePositiveInteger('grpc_keepalive_time_ms', 60_000),
    timeoutMs: parameters.takePositiveInteger('grpc_keepalive_timeout_ms', 20_000),
    // Servers before Spark 4.3 close a connection that sends pings between calls.
    withoutCalls: parameters.takeBoolean('grpc_keepalive_without_calls', false),
  };
  return {
    target: `${host}:${port}`,
    isLoopback,
    // As in Spark's own clients, a token requires TLS unless the host is loopback.
    tls: parameters.takeBoolean('use_ssl', false) || (Boolean(token) && !isLoopback),
    token,
    sessionId,
    userId: parameters.take('user_id'),
    userAgent: parameters.take('user_agent'),
    keepalive: parameters.takeBoolean('grpc_keepalive_enabled', true) ? keepalive : undefined,
    headers: parameters.getRemainingHeaders(),
  };
}

function isHeaderValue(value: string): boolean {
  return /^[ -~]*$/.test(value);
}

class AddressParameters {
  readonly #values = new Map<string, string>();

  constructor(query: string) {
    for (const pair of query.split(';').filter(Boolean)) {
      const [, key, value] = /^([\w.-]+)=(.*)$/s.exec(pair) ?? [];
      if (!key) throw createAddressError('each parameter must be key=value');
      try {
        this.#values.set(key.toLowerCase(), decodeURIComponent(value!));
      } catch {
        throw createAddressError(
          `${key} has an invalid percent-encoding; write a literal % as %25`,
        );
      }
    }
  }

  take(key: string): string | undefined {
    const value = this.#values.get(key);
    this.#values.delete(key);
    return value;
  }

  takeBoolean(key: string, defaultValue: boolean): boolean {
    const value = this.take(key)?.toLowerCase() ?? String(defaultValue);
    if (value !== 'true' && value !== 'false')
      throw createAddressError(`${key} must be true or false`);
    return value === 'true';
  }

  takePositiveInteger(key: string, defaultValue: number): number {
    const value = Number(this.take(key) ?? defaultValue);
    if (!Number.isInteger(value) || value <= 0)
      throw createAddressError(`${key} must be a positive integer`);
    return value;
  }

  getRemainingHeaders(): Map<string, string> {
    for (const [key, value] of this.#values) {
      if (!isHeaderValue(value))
        throw createAddressError(`the header ${key} must be printable ASCII`);
    }
    return this.#values;
  }
}
