// The built package in a Nest application context, with default settings apart from the slots.
import { NestFactory } from '@nestjs/core';
import { FlexiqModule, FlexiqService } from '../../dist/esm/index.js';
import { dropNamespace } from '../../test/support/namespace.js';

export async function start({ tasks, concurrency }) {
  const { AMQP_URL: amqpUrl, DATABASE_URL: databaseUrl, BENCH_NAMESPACE: namespace } = process.env;
  const flexiq = FlexiqModule.forRoot({
    broker: { url: amqpUrl },
    database: { url: databaseUrl },
    namespace,
    worker: { queues: { default: { concurrency } } },
  });
  const app = await NestFactory.createApplicationContext(
    { module: class BenchModule {}, imports: [flexiq] },
    { logger: ['error', 'warn'] },
  );
  const queue = app.get(FlexiqService);
  for (const [name, handler] of Object.entries(tasks)) queue.task(name, handler);

  const workflow = queue.workflows
    .define('bench')
    .step('list', 'list')
    .fanOut('each', { after: 'list', task: 'each' })
    .fanIn('collect', { after: 'each', task: 'collect' });

  return {
    async run(input) {
      const handle = await workflow.submit({ input });
      const run = await handle.wait();
      if (run.state !== 'completed') throw new Error(`The run is ${run.state}`, { cause: run.error });
      return run.result;
    },
    async stop() {
      await app.close();
      await dropNamespace(namespace, { amqpUrl, databaseUrl });
    },
  };
}
