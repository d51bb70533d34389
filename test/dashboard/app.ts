import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FlexiqModule, FlexiqService, NonRetryableError } from 'nestjs-flexiq';
import { FlexiqDashboardModule } from 'nestjs-flexiq/dashboard';
import { onServers } from '../support/apps.js';
import { dropNamespace } from '../support/namespace.js';

export const allowAll = { canActivate: () => true };

/** An app with the dashboard at `url`, on loopback. */
export async function startApp(flexiq: any = onServers()) {
  const imports = [FlexiqModule.forRoot(flexiq), FlexiqDashboardModule.forRoot({ guards: [allowAll] })];
  const settings = { logger: false, abortOnError: false, forceCloseConnections: true } as const;
  const app = await NestFactory.create({ module: class AppModule {}, imports }, new ExpressAdapter(), settings);
  await app.listen(0, '127.0.0.1');
  const url = `${await app.getUrl()}/flexiq`;
  return {
    queue: app.get(FlexiqService),
    url,
    read: async (data, parameters = {}): Promise<any> =>
      (await fetch(`${url}?${new URLSearchParams({ data, ...parameters })}`)).json(),
    close: async () => {
      await app.close();
      if (flexiq.namespace) await dropNamespace(flexiq.namespace);
    },
  };
}

export type App = Awaited<ReturnType<typeof startApp>>;

export const range = (count: number) => Array.from({ length: count }, (_, index) => index);

/** A run whose child `each[2]` has failed, and will succeed when it is tried again. */
export async function failOnce(queue, name = 'import') {
  let broken = true;
  queue.task(name, (item) => {
    if (broken && item === 'c.csv') throw new NonRetryableError('The disk is full');
    return item.length;
  });
  queue.task('sum', (sizes) => sizes.reduce((a, b) => a + b, 0));
  const handle = await queue.workflows
    .define(name)
    .fanOut('each', { task: name, concurrency: 1 })
    .fanIn('total', { after: 'each', task: 'sum' })
    .submit({ input: ['a.csv', 'b.csv', 'c.csv', 'd.csv'] });
  await handle.wait();
  broken = false;
  return handle;
}
