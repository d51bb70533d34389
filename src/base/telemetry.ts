import type * as OpenTelemetry from '@opentelemetry/api';
import { messageOf } from './errors.js';

/** The propagation fields of a trace, such as `traceparent`. */
export type TraceCarrier = Record<string, string>;

export type JobOutcome = 'completed' | 'retried' | 'failed' | 'deferred' | 'cancelled';

export interface TracedJob {
  task: string;
  queue: string;
  runId: string;
  nodeName: string;
  attempt: number;
}

export interface Gauges {
  queues: { name: string; waiting: number; running: number; oldestWaitMs: number }[];
  runningRuns: number;
}

const SCOPE = 'nestjs-flexiq';
const SECONDS = { unit: 's', advice: { explicitBucketBoundaries: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300] } };
/** Queue names can be computed from data, and every one would be a series of its own. */
const MAX_QUEUE_SERIES = 100;

/** Traces and metrics through `@opentelemetry/api`. Without an SDK, or without that package, it does nothing. */
export class Telemetry {
  private api?: typeof OpenTelemetry;
  private instruments?: ReturnType<typeof createInstruments>;

  /** The metrics API has no stand-in for an SDK that is registered later, so the SDK must be started before this. */
  async load(): Promise<void> {
    this.api = await import('@opentelemetry/api').catch(() => undefined);
    this.instruments = this.api && createInstruments(this.api.metrics.getMeter(SCOPE));
  }

  /** `submit` is given what to store with the run, so that its jobs join this trace in any process. */
  traceSubmit(workflow: string, submit: (trace: TraceCarrier | null) => Promise<string>): Promise<string> {
    const { api } = this;
    if (!api) return submit(null);
    const attributes = { ...messaging('send', workflow), 'flexiq.workflow': workflow };
    return inSpan(
      api,
      `send ${workflow}`,
      { kind: api.SpanKind.PRODUCER, attributes },
      api.context.active(),
      async (span) => {
        const trace: TraceCarrier = {};
        api.propagation.inject(api.context.active(), trace);
        const runId = await submit(Object.keys(trace).length > 0 ? trace : null);
        span.setAttribute('flexiq.run.id', runId);
        return runId;
      },
    );
  }

  traceJob<Result>(trace: TraceCarrier, job: TracedJob, work: () => Promise<Result>): Promise<Result> {
    const { api } = this;
    if (!api) return work();
    const attributes = {
      ...messaging('process', job.task),
      'flexiq.queue': job.queue,
      'flexiq.run.id': job.runId,
      'flexiq.node': job.nodeName,
      'flexiq.attempt': job.attempt,
    };
    const parent = api.propagation.extract(api.ROOT_CONTEXT, trace);
    return inSpan(api, `process ${job.task}`, { kind: api.SpanKind.CONSUMER, attributes }, parent, work);
  }

  jobEnded({ queue, task }: { queue: string; task: string }, outcome: JobOutcome, durationMs: number): void {
    this.instruments?.jobs.add(1, { queue, task, outcome });
    this.instruments?.jobDuration.record(durationMs / 1000, { queue, task });
    if (outcome === 'retried') this.instruments?.retries.add(1, { queue, task });
  }

  jobsLost(queue: string, count: number): void {
    this.instruments?.lostJobs.add(count, { queue });
  }

  runEnded(state: string): void {
    this.instruments?.endedRuns.add(1, { state });
  }

  trackerLagged(lagMs: number): void {
    this.instruments?.trackerLag.record(lagMs / 1000);
  }

  /** Has `read` called for each collection of metrics. Returns what stops that. */
  observe(read: () => Promise<Gauges>): () => void {
    if (!this.instruments) return () => {};
    const { meter, backlog, oldestWait, runningRuns } = this.instruments;
    const collect: OpenTelemetry.BatchObservableCallback = async (observer) => {
      const gauges = await read();
      observer.observe(runningRuns, gauges.runningRuns);
      const longestFirst = gauges.queues.toSorted((a, b) => b.waiting - a.waiting);
      for (const { name: queue, waiting, running, oldestWaitMs } of longestFirst.slice(0, MAX_QUEUE_SERIES)) {
        observer.observe(backlog, waiting, { queue, state: 'waiting' });
        observer.observe(backlog, running, { queue, state: 'running' });
        observer.observe(oldestWait, oldestWaitMs / 1000, { queue });
      }
    };
    meter.addBatchObservableCallback(collect, [backlog, oldestWait, runningRuns]);
    return () => meter.removeBatchObservableCallback(collect, [backlog, oldestWait, runningRuns]);
  }
}

function createInstruments(meter: OpenTelemetry.Meter) {
  return {
    meter,
    jobs: meter.createCounter('flexiq.jobs', { description: 'Attempts that have ended, by outcome' }),
    retries: meter.createCounter('flexiq.jobs.retries', { description: 'Failed attempts that will be tried again' }),
    lostJobs: meter.createCounter('flexiq.jobs.lost', { description: 'Jobs taken back from a lost worker or message' }),
    jobDuration: meter.createHistogram('flexiq.job.duration', { description: 'How long attempts take', ...SECONDS }),
    endedRuns: meter.createCounter('flexiq.runs.ended', { description: 'Top-level runs that have ended, by state' }),
    runningRuns: meter.createObservableGauge('flexiq.runs.running', { description: 'Top-level runs that are open' }),
    backlog: meter.createObservableGauge('flexiq.backlog', { description: 'Jobs that are due or running' }),
    oldestWait: meter.createObservableGauge('flexiq.backlog.oldest_wait', {
      description: 'How long the oldest waiting job has waited',
      unit: 's',
    }),
    trackerLag: meter.createHistogram('flexiq.tracker.lag', {
      description: 'How long a report waits for a tracker',
      ...SECONDS,
    }),
  };
}

function messaging(operation: 'send' | 'process', destination: string): OpenTelemetry.Attributes {
  return {
    'messaging.system': 'flexiq',
    'messaging.operation.type': operation,
    'messaging.operation.name': operation,
    'messaging.destination.name': destination,
  };
}

function inSpan<Result>(
  api: typeof OpenTelemetry,
  name: string,
  options: OpenTelemetry.SpanOptions,
  parent: OpenTelemetry.Context,
  work: (span: OpenTelemetry.Span) => Promise<Result>,
): Promise<Result> {
  return api.trace.getTracer(SCOPE).startActiveSpan(name, options, parent, async (span) => {
    try {
      return await work(span);
    } catch (error) {
      span.recordException(error as Error);
      span.setStatus({ code: api.SpanStatusCode.ERROR, message: messageOf(error) });
      throw error;
    } finally {
      span.end();
    }
  });
}
