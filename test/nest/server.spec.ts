import { setTimeout as sleep } from 'node:timers/promises';
import { Controller } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  Ctx,
  EventPattern,
  Payload,
  Server,
  Transport,
  type AsyncMicroserviceOptions,
  type RmqContext,
} from '@nestjs/microservices';
import { FlexiqModule, FlexiqServer, FlexiqService, NonRetryableError, Task, type RunEvent } from 'nestjs-flexiq';
import { startProxy } from '../support/proxy.js';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { closeAfterTest, QUIET, rootModule, serverOptions, startApp } from './apps.js';

class Tasks {
  readonly events: string[] = [];
  release?: () => void;

  @Task('quick') quick() {
    this.events.push('task');
    return 'done';
  }

  @Task('held') async held() {
    await new Promise<void>((resolve) => (this.release = resolve));
    this.events.push('drained');
  }

  async onApplicationBootstrap() {
    // Time for a worker that started too early to show itself.
    await sleep(200);
    this.events.push('booted');
  }

  onModuleDestroy() {
    this.events.push('destroyed');
  }
}

@Controller()
class OtherTransport {
  @EventPattern('order.placed') onOrder(_order: unknown) {}
}

const appModule = (options) =>
  rootModule({ imports: [FlexiqModule.forRoot(options)], providers: [Tasks], controllers: [OtherTransport] });

async function createMicroservice(options) {
  const app = await NestFactory.createMicroservice<AsyncMicroserviceOptions>(appModule(options), {
    ...QUIET,
    inject: [FlexiqServer],
    useFactory: (strategy: FlexiqServer) => ({ strategy }),
  });
  return closeAfterTest(app);
}

async function createHybrid(options) {
  const app = closeAfterTest(await NestFactory.create(appModule(options), QUIET));
  app.connectMicroservice({ strategy: app.get(FlexiqServer) });
  return app;
}

describeWith('servers')('FlexiqServer', () => {
  describe.each([
    ['a microservice', createMicroservice, (app) => app.listen()],
    ['a hybrid app', createHybrid, (app) => app.init().then(() => app.startAllMicroservices())],
  ])('in %s', (_, create, listen) => {
    it('starts the worker at listen(), and not before', async () => {
      const app = await create(serverOptions());
      await app.init();
      const handle = await app.get(FlexiqService).enqueue('quick');
      await expect(handle.wait({ timeoutMs: 200 })).rejects.toMatchObject({ code: 'WAIT_TIMEOUT' });

      await listen(app);
      expect((await handle.wait()).result).toBe('done');
    });

    it('starts it with autoStart off too', async () => {
      const app = await create({ ...serverOptions(), autoStart: false });
      await listen(app);
      expect((await (await app.get(FlexiqService).enqueue('quick')).wait()).result).toBe('done');
    });

    it('drains on close, before providers are destroyed', async () => {
      const app = await create(serverOptions());
      await listen(app);
      const tasks = app.get(Tasks);
      await app.get(FlexiqService).enqueue('held');
      await until(() => tasks.release);

      const closed = app.close();
      await sleep(200);
      tasks.release!();
      await closed;
      expect(tasks.events).toEqual(['booted', 'drained', 'destroyed']);
    });
  });

  it('waits for the hooks of a hybrid app that starts its microservices first', async () => {
    const app = await createHybrid(serverOptions());
    const handle = await app.get(FlexiqService).enqueue('quick');
    await app.startAllMicroservices();
    await app.init();
    await handle.wait();
    expect(app.get(Tasks).events).toEqual(['booted', 'task']);
  });

  it("is one of Nest's servers, with all that instrumentation expects of one", async () => {
    const app = await createMicroservice(serverOptions());
    await app.listen();
    const server: Server = app.get(FlexiqServer);

    expect(server).toBeInstanceOf(FlexiqServer);
    expect(server).toBeInstanceOf(Server);
    expect([...server.getHandlers().keys()]).toEqual(['order.placed']);
    expect(app.unwrap()).toBe(app.get(FlexiqService));
  });

  it('has a status that follows the connection', async () => {
    const options = serverOptions();
    const proxy = closeAfterTest(await startProxy(options.broker.url));
    const app = await createMicroservice({ ...options, broker: { url: proxy.url } });
    const statuses: string[] = [];
    app.status.subscribe((status) => statuses.push(status));
    let connections = 0;
    app.on('connected', () => connections++);

    await app.listen();
    proxy.refuse();
    await until(() => statuses.length === 2);
    proxy.restore();
    await until(() => statuses.length === 3);
    await app.close();
    expect(statuses).toEqual(['connected', 'disconnected', 'connected', 'disconnected']);
    expect(connections).toBe(2);
  });
});

describeWith('servers')('run events', () => {
  it("reach @EventPattern in another app, on Nest's own RabbitMQ transport", async () => {
    const options = serverOptions();
    const received: Record<string, unknown> = {};
    function receive(handler: string, run: RunEvent, context: RmqContext) {
      received[handler] = run;
      context.getChannelRef().ack(context.getMessage());
    }
    @Controller()
    class RunEvents {
      @EventPattern('flexiq.run.completed') completed(@Payload() run, @Ctx() context) {
        receive('completed', run, context);
      }
      @EventPattern('flexiq.run.failed') failed(@Payload() run, @Ctx() context) {
        receive('failed', run, context);
      }
      @EventPattern('flexiq.run.cancelled') cancelled(@Payload() run, @Ctx() context) {
        receive('cancelled', run, context);
      }
    }
    const listener = await NestFactory.createMicroservice(rootModule({ controllers: [RunEvents] }), {
      ...QUIET,
      transport: Transport.RMQ,
      options: {
        urls: [options.broker.url],
        queue: `${options.namespace}.listener`,
        exchange: `${options.namespace}.events`,
        wildcards: true,
        noAck: false,
        queueOptions: { durable: true, autoDelete: true },
      },
    });
    await closeAfterTest(listener).listen();

    const queue = (await startApp({ imports: [FlexiqModule.forRoot(options)] })).get(FlexiqService);
    queue.task('works', () => 1);
    queue.task('breaks', () => Promise.reject(new NonRetryableError('No such file.')));
    const completed = await queue.workflows.define('good').step('only', 'works').submit();
    const failed = await queue.workflows.define('bad').step('only', 'breaks').submit();
    const cancelled = await queue.workflows.define('late').step('only', 'works').submit({ delayMs: 60_000 });
    await cancelled.cancel();

    await until(() => Object.keys(received).length === 3);
    expect(received).toMatchObject({
      completed: { runId: completed.runId, name: 'good', state: 'completed' },
      failed: {
        runId: failed.runId,
        name: 'bad',
        state: 'failed',
        error: { message: 'No such file.', nodeName: 'only' },
      },
      cancelled: { runId: cancelled.runId, name: 'late', state: 'cancelled' },
    });
  });
});
