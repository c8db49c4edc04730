import { t, task, udf } from 'tsudf';

const TIMEOUT_MS = 30_000;

async function fetchOrThrow(url: string | URL, init?: RequestInit): Promise<Response> {
  const signal = AbortSignal.any([task().signal, AbortSignal.timeout(TIMEOUT_MS)]);
  const response = await fetch(url, { ...init, signal });
  // tsudf reads the status and Retry-After of a thrown Response.
  if (!response.ok) throw response;
  return response;
}

export const fetch_json = udf.scalar({
  comment: 'The JSON at a URL, or the error if the request fails',
  args: [t.string.named('url')],
  returns: t.variant,
  concurrency: 32,
  retries: 3,
  onError: 'capture',
  maxErrorsPerTask: 1000,
  run: async (url) => (await (await fetchOrThrow(url)).json()) as object,
});

/**
 * This query reads the pages in four parallel tasks, each of which fetches every fourth page:
 *
 *   SELECT item FROM range(1, 5, 1, 4), LATERAL api_items('https://…/orders', id, 4)
 */
export const api_items = udf.table({
  comment: 'The items of an API that returns a JSON array for ?page=N, up to the first empty page',
  args: [
    t.string.named('url'),
    t.int.named('first_page').default(1),
    t.int.named('page_step').default(1),
  ],
  returns: { page: t.int, item: t.variant },
  async *run(address, firstPage, pageStep) {
    if (pageStep < 1) throw new RangeError('page_step must be 1 or more.');
    const url = new URL(address);
    for (let page = firstPage; ; page += pageStep) {
      url.searchParams.set('page', `${page}`);
      const items = (await (await fetchOrThrow(url)).json()) as object[];
      if (items.length === 0) return;
      for (const item of items) yield { page, item };
    }
  },
});

/** Spark retries a failed task, so the receiver must ignore duplicate ids. */
export const post_events = udf.partition({
  comment: 'Posts rows to a webhook as JSON arrays, and returns a row for each request',
  deterministic: false,
  input: { id: t.string, event: t.string },
  returns: { first_id: t.string, events: t.int, status: t.int },
  constants: { url: t.string, per_request: t.int.default(100) },
  setup({ constants }) {
    const authorization = `Bearer ${task().secret('webhook_token')}`;
    const headers = { authorization, 'content-type': 'application/json' };
    return async function* (rows) {
      for await (const events of splitIntoChunks(rows, constants.per_request)) {
        const body = JSON.stringify(events);
        const response = await fetchOrThrow(constants.url, { method: 'POST', headers, body });
        await response.body?.cancel();
        yield { first_id: events[0]!.id, events: events.length, status: response.status };
      }
    };
  },
});

async function* splitIntoChunks<T>(items: AsyncIterable<T>, size: number): AsyncGenerator<T[]> {
  const chunk: T[] = [];
  for await (const item of items) if (chunk.push(item) >= size) yield chunk.splice(0);
  if (chunk.length > 0) yield chunk;
}
