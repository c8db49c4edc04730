import { createServer, type Server } from 'node:http';
import type { WorkerMetrics } from '../metrics/metrics.ts';

/** `/livez` returns 200 while the supervisor runs, and `/readyz` while streams are accepted. */
export function createProbeServer(isReady: () => boolean): Server {
  return createServer(({ url = '' }, response) => {
    const [path] = url.split('?');
    if (path === '/livez') response.end('alive\n');
    else if (path !== '/readyz') response.writeHead(404).end();
    else if (isReady()) response.end('ready\n');
    else response.writeHead(503).end('not ready\n');
  });
}

/** Serves `/metrics` in Prometheus's text format. */
export function createMetricsServer({ registry }: WorkerMetrics): Server {
  return createServer(async ({ url = '' }, response) => {
    if (url.split('?')[0] !== '/metrics') return void response.writeHead(404).end();
    response.setHeader('content-type', registry.contentType).end(await registry.metrics());
  });
}
