// A function may throw the Response of a failed request.

/** `instanceof Response` would load all of fetch. */
export function isResponse(value: unknown): value is Response {
  return Object.prototype.toString.call(value) === '[object Response]';
}

/** Omits the headers and the URL's query, which often contain a cookie or an API key. */
export function describeResponse({ status, statusText, url }: Response): {
  name: string;
  message: string;
  code: string;
} {
  const source = url && ` from ${url.split('?')[0]}`;
  const message = `${status} ${statusText}`.trim() + source;
  return { name: 'HttpError', message, code: `${status}` };
}
