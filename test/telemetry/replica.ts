// A worker and tracker with the real SDK. It sends its spans to the parent, and serves metrics for Prometheus.
import { metrics, trace } from '@opentelemetry/api';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { currentJob } from 'nestjs-flexiq';
import { startFlexiq } from '../support/apps.js';
import { startTracing } from './tracing.js';

startTracing((span) => process.send!({ span }));
const exporter = new PrometheusExporter({ host: '127.0.0.1', port: Number(process.env.METRICS_PORT) });
metrics.setGlobalMeterProvider(new MeterProvider({ readers: [exporter] }));

await startFlexiq(JSON.parse(process.env.OPTIONS!), {
  list: () => [1, 2, 3],
  double: [
    (n) => {
      if (n === 2 && currentJob().attempt === 1) throw new Error('not yet');
      return n * 2;
    },
    { backoff: { initialMs: 1 } },
  ],
  async sum(numbers) {
    await Promise.resolve();
    trace.getTracer('app').startSpan('inside the handler').end();
    return numbers.reduce((a, b) => a + b, 0);
  },
});
process.send!({ ready: true });
