import { once } from 'node:events';
import { trace } from '@opentelemetry/api';
import { onServers, startFlexiq } from '../support/apps.js';
import { forkScript } from '../support/fork.js';
import { dropNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { freePort } from '../support/servers/ports.js';
import { until } from '../support/until.js';
import { startTracing } from './tracing.js';

describeWith('servers')('OpenTelemetry', () => {
  const spans: any[] = [];
  let options, port, replica, submitter, runId;

  beforeAll(async () => {
    startTracing((span) => spans.push(span));
    options = onServers();
    port = await freePort();
    replica = forkScript('test/telemetry/replica.ts', { OPTIONS: JSON.stringify(options), METRICS_PORT: String(port) });
    replica.on('message', ({ span }) => span && spans.push(span));
    await once(replica, 'message');
    submitter = await startFlexiq({ ...options, worker: false, tracker: false });

    const workflow = submitter.queue.workflows
      .define('doubling')
      .step('list', 'list')
      .fanOut('each', { after: 'list', task: 'double' })
      .fanIn('total', { after: 'each', task: 'sum' });
    const handle = await trace
      .getTracer('app')
      .startActiveSpan('request', (span) => workflow.submit().finally(() => span.end()));
    ({ runId } = await handle.wait());
  });

  afterAll(async () => {
    replica?.kill('SIGKILL');
    await submitter?.close();
    await dropNamespace(options.namespace);
  });

  it('makes one trace from the submit, through the children, to the fan-in in another process', async () => {
    await until(() => spans.some(({ name }) => name === 'process sum'));
    const named = (name) => spans.filter((span) => span.name === name);
    const [[request], [send], [sum], [inner]] = ['request', 'send doubling', 'process sum', 'inside the handler'].map(
      named,
    );
    expect(new Set(spans.map(({ traceId }) => traceId))).toEqual(new Set([request.traceId]));
    expect(send).toMatchObject({ parentId: request.spanId, attributes: { 'flexiq.run.id': runId } });
    expect(inner.parentId).toBe(sum.spanId);

    const attempts = spans
      .filter(({ parentId }) => parentId === send.spanId)
      .map(({ name, attributes, error }) =>
        [name, attributes['flexiq.node'], attributes['flexiq.attempt'], error].join(),
      );
    expect(attempts.sort()).toEqual([
      'process double,each[0],1,',
      'process double,each[1],1,not yet',
      'process double,each[1],2,',
      'process double,each[2],1,',
      'process list,list,1,',
      'process sum,total,1,',
    ]);
  });

  it('serves its metrics to Prometheus, with no run or node in a label', async () => {
    await submitter.queue.enqueue('list', [], { queue: 'un"served\\' });
    const text = await until(async () => {
      const scraped = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
      return scraped.includes('flexiq_tracker_lag_count') && scraped.replace(/,?otel_scope_\w+="[^"]*"/g, '');
    });
    const lines = text.replaceAll('{}', '').split('\n');
    expect(lines).toEqual(
      expect.arrayContaining([
        'flexiq_jobs_total{queue="default",task="double",outcome="completed"} 3',
        'flexiq_jobs_total{queue="default",task="double",outcome="retried"} 1',
        'flexiq_jobs_retries_total{queue="default",task="double"} 1',
        'flexiq_job_duration_count{queue="default",task="double"} 4',
        'flexiq_runs_ended_total{state="completed"} 1',
        'flexiq_runs_running 1',
        'flexiq_backlog{queue="un\\"served\\\\",state="waiting"} 1',
        'flexiq_backlog{queue="default",state="waiting"} 0',
        'flexiq_backlog_oldest_wait{queue="default"} 0',
      ]),
    );
    const oldest = lines.find((line) => line.startsWith('flexiq_backlog_oldest_wait{queue="un'));
    expect(Number(oldest.split(' ').at(-1))).toBeGreaterThan(0);
    expect(text).not.toContain(runId);
    expect(text).not.toContain('each[');
  });
});
