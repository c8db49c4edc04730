import { Counter, Gauge, Histogram, Registry } from '@prometheus-io/client';
import type { CallStats } from '../../generated/tsudf/report_pb.ts';
import type { Traffic } from '../../telemetry/index.ts';
import type { ProcessConfig } from '../config/settings.ts';
import type { ProcessUsage } from '../ipc/supervisor-rpc.ts';
import { type MetricEvent, STREAM_OUTCOMES } from './events.ts';

/** Sessions choose the names of uploaded functions, so only this many get their own series. */
const MAX_UPLOADED_NAMES = 100;
const MAX_NAME_CHARS = 64;
const OTHER_NAMES_LABEL = '(other)';
const BATCH_BUCKETS_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60];
const STREAM_BUCKETS_SECONDS = [0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 1800, 7200];

/** The Prometheus metrics of the whole worker. */
export class WorkerMetrics {
  readonly registry: Registry = new Registry();
  readonly #servedNames: ReadonlySet<string>;
  readonly #uploadedNames = new Set<string>();
  readonly #rows = this.#addCounter('rows', 'Rows into and out of functions.', 'udf', 'direction');
  readonly #errors = this.#addCounter('function_errors', 'Failed calls, handled or not.', 'udf');
  readonly #retries = this.#addCounter('function_retries', 'Retried calls.', 'udf');
  readonly #cpuTime = this.#addCounter('function_cpu_seconds', 'CPU time of functions.', 'udf');
  readonly #wallTime = this.#addCounter(
    'function_seconds',
    'Wall time of functions.',
    'udf',
    'phase',
  );
  readonly #batches = this.#addCounter('batches', 'Arrow batches.', 'direction');
  readonly #bytes = this.#addCounter('bytes', 'Bytes of Arrow batches.', 'direction');
  readonly #streams = this.#addCounter('streams', 'Streams that have ended.', 'outcome');
  readonly #kills = this.#addCounter('thread_kills', 'Threads that were killed during a stream.');
  readonly #restarts = this.#addCounter('process_restarts', 'Processes that were replaced.');
  readonly #batchTime = this.#addHistogram('batch', 'Time per input batch.', BATCH_BUCKETS_SECONDS);
  readonly #streamTime = this.#addHistogram('stream', 'Time per stream.', STREAM_BUCKETS_SECONDS);

  constructor(config: ProcessConfig, processes: ReadonlySet<{ usage: ProcessUsage }>) {
    this.#servedNames = new Set(config.servedModules.flatMap(({ functionNames }) => functionNames));
    const sumUsage = (field: keyof ProcessUsage): number =>
      processes.values().reduce((sum, { usage }) => sum + usage[field], 0);
    this.#addGauge('processes', 'Server processes.', () => processes.size);
    this.#addGauge('active_streams', 'Running streams.', () => sumUsage('streamCount'));
    const countThreads = (): number => sumUsage('streamCount') + sumUsage('idleThreadCount');
    this.#addGauge('threads', 'Busy and idle threads.', countThreads);
    this.#addGauge('memory_bytes', 'Memory charged to the budget.', () => sumUsage('memoryBytes'));
    this.#addGauge('memory_budget_bytes', 'The memory budget.', () => config.memoryBudgetBytes);
    // Prometheus's rate() misses the first increase of a series that has no sample at zero.
    for (const outcome of STREAM_OUTCOMES) this.#streams.inc({ outcome }, 0);
    for (const udf of this.#servedNames) this.#errors.inc({ udf }, 0);
    this.#recordTraffic({ batchesIn: 0, bytesIn: 0, batchesOut: 0, bytesOut: 0, batchTimes: [] });
  }

  recordEvent(event: MetricEvent): void {
    switch (event.type) {
      case 'stats':
        return event.stats.forEach((stats) => this.#recordStats(stats));
      case 'traffic':
        return this.#recordTraffic(event.traffic);
      case 'streamEnded':
        this.#streams.inc({ outcome: event.outcome });
        return this.#streamTime.observe(event.durationMs / 1000);
      case 'threadKilled':
        return this.#kills.inc();
      case 'processReplaced':
        return this.#restarts.inc();
    }
  }

  /**
   * Returns every series except histogram buckets. Any session can request a heartbeat, so the
   * series are summed over the `udf` label, which has other sessions' function names.
   */
  async toHeartbeat(): Promise<Record<string, string>> {
    const totals = new Map<string, number>();
    for (const { name, values } of await this.registry.getMetricsAsJSON()) {
      for (const sample of values) {
        const { metricName = name } = sample as { metricName?: string };
        const { udf: _, le, ...labels } = sample.labels;
        if (le !== undefined) continue;
        const pairs = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
        const key = pairs.length > 0 ? `${metricName}{${pairs.join(',')}}` : metricName;
        totals.set(key, (totals.get(key) ?? 0) + sample.value);
      }
    }
    return Object.fromEntries(totals.entries().map(([key, value]) => [key, String(value)]));
  }

  #recordStats(stats: CallStats): void {
    const udf = this.#getUdfLabel(stats.udf);
    this.#rows.inc({ udf, direction: 'in' }, stats.rowsIn);
    this.#rows.inc({ udf, direction: 'out' }, stats.rowsOut);
    this.#errors.inc({ udf }, stats.errors);
    this.#retries.inc({ udf }, stats.retries);
    this.#cpuTime.inc({ udf }, stats.cpuMs / 1000);
    this.#wallTime.inc({ udf, phase: 'user' }, stats.userMs / 1000);
    this.#wallTime.inc({ udf, phase: 'convert' }, stats.convertMs / 1000);
  }

  #recordTraffic({ batchesIn, bytesIn, batchesOut, bytesOut, batchTimes }: Traffic): void {
    this.#batches.inc({ direction: 'in' }, batchesIn);
    this.#batches.inc({ direction: 'out' }, batchesOut);
    this.#bytes.inc({ direction: 'in' }, bytesIn);
    this.#bytes.inc({ direction: 'out' }, bytesOut);
    for (const { wallMs } of batchTimes) this.#batchTime.observe(wallMs / 1000);
  }

  #getUdfLabel(sqlName: string): string {
    if (this.#servedNames.has(sqlName)) return sqlName;
    if (sqlName.length <= MAX_NAME_CHARS && this.#uploadedNames.size < MAX_UPLOADED_NAMES) {
      this.#uploadedNames.add(sqlName);
    }
    return this.#uploadedNames.has(sqlName) ? sqlName : OTHER_NAMES_LABEL;
  }

  #addCounter<L extends string>(name: string, help: string, ...labelNames: L[]): Counter<L> {
    const registers = [this.registry];
    return new Counter({ name: `tsudf_${name}_total`, help, labelNames, registers });
  }

  #addHistogram(name: string, help: string, buckets: number[]): Histogram {
    const registers = [this.registry];
    return new Histogram({ name: `tsudf_${name}_duration_seconds`, help, buckets, registers });
  }

  #addGauge(name: string, help: string, readValue: () => number): void {
    const gauge: Gauge = new Gauge({
      name: `tsudf_${name}`,
      help,
      registers: [this.registry],
      collect: () => gauge.set(readValue()),
    });
  }
}
