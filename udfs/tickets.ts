// A source for a paged HTTP API with a rate limit. The API returns a JSON array for
// GET <url>?page=N&per_page=M&status=S, and the number of pages in the header X-Total-Pages.
import { runWithRetry, type ScanHints, t, udf } from 'tsudf';

const columns = { id: t.long.asNumber(), title: t.string, status: t.string };

interface Query extends ScanHints<typeof columns> {
  options: { url: string; token: string; pageSize: number };
}

interface Page {
  rows: { id: number; title: string; status: string }[];
  pageCount: number;
}

/**
 *   SELECT * FROM tickets(url => 'https://…/tickets', token => '…') WHERE status = 'open'
 */
export const tickets = udf.source({
  comment: 'The tickets of a paged HTTP API',
  options: {
    url: t.string,
    token: t.string,
    pageSize: t.int.default(100),
    partitionCount: t.int.default(4),
  },
  returns: columns,
  partition: t.array(t.int),
  run: {
    /** A partition is a list of page numbers. */
    async getPartitions(query) {
      const { pageSize, partitionCount } = query.options;
      if (pageSize < 1 || partitionCount < 1)
        throw new RangeError('pageSize and partitionCount must be 1 or more.');
      const { pageCount } = await fetchPage(query, 1);
      const length = Math.min(pageCount, Math.ceil((query.limit ?? Infinity) / pageSize));
      const pages = Array.from({ length }, (_, index) => index + 1);
      return Map.groupBy(pages, (page) => page % partitionCount).values();
    },
    async *read(pages, query) {
      for (const page of pages) yield (await fetchPage(query, page)).rows;
    },
  },
});

function fetchPage({ options, filters }: Query, page: number): Promise<Page> {
  const url = new URL(options.url);
  url.searchParams.set('page', `${page}`);
  url.searchParams.set('per_page', `${options.pageSize}`);
  for (const { column, operator, value } of filters)
    if (column === 'status' && operator === '=') url.searchParams.set('status', value);
  return runWithRetry(
    async ({ signal }) => {
      const headers = { authorization: `Bearer ${options.token}` };
      const response = await fetch(url, { headers, signal });
      // For a 429, runWithRetry waits as long as the Retry-After header says.
      if (!response.ok) throw response;
      const pageCount = Number(response.headers.get('x-total-pages') ?? NaN);
      if (!Number.isInteger(pageCount)) throw new Error('The response has no X-Total-Pages.');
      return { rows: (await response.json()) as Page['rows'], pageCount };
    },
    { retries: 10, timeoutMs: 30_000 },
  );
}
