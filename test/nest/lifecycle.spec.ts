import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Get, Global, Inject, Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { InjectRepository, TypeOrmModule } from '@nestjs/typeorm';
import { currentJob, FLEXIQ_DATA_SOURCE, FlexiqModule, FlexiqService, RunEntity, Task } from 'nestjs-flexiq';
import { DataSource } from 'typeorm';
import { describeWith } from '../support/requirements.js';
import { scratchDirectory } from '../support/scratch.js';
import { until } from '../support/until.js';
import { closeAfterTest, QUIET, rootModule, serverOptions, startApp } from './apps.js';

const BOOT_HOOKS = ['onModuleInit', 'onApplicationBootstrap'];
const SHUTDOWN_HOOKS = ['onModuleDestroy', 'beforeApplicationShutdown', 'onApplicationShutdown'];

/** A module whose provider calls `onHook(hook, queue)` from each lifecycle hook. */
function hookedModule(onHook, { global = false } = {}) {
  @Injectable()
  class Hooks {
    constructor(queue: FlexiqService) {
      for (const hook of [...BOOT_HOOKS, ...SHUTDOWN_HOOKS]) this[hook] = () => onHook(hook, queue);
    }
  }
  @Module({ providers: [Hooks] })
  class Hooked {}
  if (global) Global()(Hooked);
  return Hooked;
}

const nested = (module) => rootModule({ imports: [rootModule({ imports: [module] })] });

class Echo {
  @Task('echo') echo(value: unknown) {
    return value;
  }
}

const LAYOUTS = [
  ['first', (flexiq, others) => [flexiq, ...others]],
  ['last', (flexiq, others) => [...others, flexiq]],
  ['deep down', (flexiq, others) => [...others, nested(flexiq)]],
] as const;

describeWith('servers')('the lifecycle', () => {
  describe.each(LAYOUTS)('with FlexiqModule imported %s', (_, arrange) => {
    const appWith = (options, onHook, { imports = [], providers = [Echo] }: any = {}) => {
      const hooked = [hookedModule(onHook, { global: true }), hookedModule(onHook), nested(hookedModule(onHook))];
      return startApp({ imports: arrange(FlexiqModule.forRoot(options), [...imports, ...hooked]), providers });
    };

    it("runs no task before the app's own hooks have ended", async () => {
      const events: string[] = [];
      class Root {
        @Task('record') record() {
          events.push('task');
        }
        async onApplicationBootstrap() {
          // Time for a worker that started too early to show itself.
          await sleep(300);
          events.push('booted');
        }
      }
      const handles: any[] = [];
      const submit = async (hook, queue) => BOOT_HOOKS.includes(hook) && handles.push(await queue.enqueue('record'));
      await appWith(serverOptions(), submit, { providers: [Root] });

      await Promise.all(handles.map((handle) => handle.wait()));
      expect(events).toEqual(['booted', ...Array(6).fill('task')]);
    });

    it('runs a workflow to its end in any boot hook, after runWorker()', async () => {
      const results: string[] = [];
      await appWith(serverOptions(), async (hook, queue) => {
        if (!BOOT_HOOKS.includes(hook)) return;
        await queue.runWorker();
        results.push((await (await queue.enqueue('echo', [hook])).wait()).result);
      });
      expect(results).toEqual(BOOT_HOOKS.flatMap((hook) => [hook, hook, hook]));
    });

    it("drains jobs before the app's providers and DataSource close", async () => {
      const options = serverOptions();
      const events: string[] = [];
      let release;
      @Injectable()
      class Slow {
        constructor(private readonly dataSource: DataSource) {}

        @Task('slow') async slow() {
          await new Promise((resolve) => (release = resolve));
          events.push('task ended');
          return (await this.dataSource.query('select 1 as one'))[0].one;
        }
        onModuleDestroy() {
          events.push('root destroyed');
        }
      }
      const app = await appWith(options, (hook) => SHUTDOWN_HOOKS.includes(hook) && events.push(hook), {
        imports: [TypeOrmModule.forRoot({ type: 'postgres', url: options.database.url })],
        providers: [Slow],
      });
      const { runId } = await app.get(FlexiqService).enqueue('slow');
      await until(() => release);

      const closed = app.close();
      // Time for a hook that does not wait for the drain to show itself.
      await sleep(200);
      release();
      await closed;

      expect(events.slice(0, 2)).toEqual(['task ended', 'root destroyed']);
      const next = await startApp({ imports: [FlexiqModule.forRoot({ ...options, worker: false })] });
      expect(await next.get(FlexiqService).workflows.handle(runId).wait()).toMatchObject({ result: 1 });
    });

    it('takes submits from every shutdown hook, and leaves them to the next replica', async () => {
      const options = serverOptions();
      const runIds: string[] = [];
      let closed = false;
      const app = await appWith(options, async (hook, queue) => {
        if (SHUTDOWN_HOOKS.includes(hook) && !closed) runIds.push((await queue.enqueue('echo', [hook])).runId);
      });
      await app.close();
      closed = true;

      const { workflows } = (await startApp({ imports: [FlexiqModule.forRoot(options)], providers: [Echo] })).get(
        FlexiqService,
      );
      const runs = await Promise.all(runIds.map((runId) => workflows.handle(runId).wait()));
      expect(runs.map(({ result }) => result)).toEqual(SHUTDOWN_HOOKS.flatMap((hook) => [hook, hook, hook]));
    });
  });

  it('hands back a job that overruns the grace period, spending no attempt', async () => {
    const options = serverOptions();
    const app = await startApp({ imports: [FlexiqModule.forRoot({ ...options, worker: { shutdownGraceMs: 20 } })] });
    let signal: AbortSignal | undefined;
    app.get(FlexiqService).task('long', () => sleep(60_000, undefined, { signal: (signal = currentJob().signal) }));
    const { runId } = await app.get(FlexiqService).enqueue('long');
    await until(() => signal);
    await app.close();
    expect(signal!.reason.code).toBe('shutdown');

    const queue = (await startApp({ imports: [FlexiqModule.forRoot(options)] })).get(FlexiqService);
    queue.task('long', () => currentJob().attempt);
    expect((await queue.workflows.handle(runId).wait()).result).toBe(1);
  });

  it('is not held up by an HTTP request that waits for a run', async () => {
    let waiting = false;
    @Controller()
    class Routes {
      constructor(private readonly queue: FlexiqService) {}

      @Get() async get() {
        const handle = await this.queue.enqueue('nobody has this');
        waiting = true;
        return handle.wait().catch(({ code }) => code);
      }
    }
    const root = rootModule({ imports: [FlexiqModule.forRoot(serverOptions())], controllers: [Routes] });
    const app = closeAfterTest(await NestFactory.create(root, QUIET));
    await app.listen(0, '127.0.0.1');
    const response = fetch(await app.getUrl()).then((answer) => answer.text());
    await until(() => waiting);

    await app.close();
    expect(await response).toBe('CLOSED');
  });

  it('consumes nothing until runWorker() with autoStart off, and again after stop()', async () => {
    const imports = [FlexiqModule.forRoot({ ...serverOptions(), autoStart: false })];
    const queue = (await startApp({ imports, providers: [Echo] })).get(FlexiqService);
    for (const round of [1, 2]) {
      const handle = await queue.enqueue('echo', [round]);
      await expect(handle.wait({ timeoutMs: 200 })).rejects.toMatchObject({ code: 'WAIT_TIMEOUT' });
      await Promise.all([queue.runWorker(), queue.runWorker()]);
      expect((await handle.wait()).result).toBe(round);
      await Promise.all([queue.stop(), queue.stop()]);
    }
  });

  it('takes its options from a factory or a class', async () => {
    @Module({ providers: [{ provide: 'config', useFactory: serverOptions }], exports: ['config'] })
    class Config {}
    class Factory {
      constructor(@Inject('config') private readonly config) {}
      createFlexiqOptions() {
        return this.config;
      }
    }
    for (const source of [{ inject: ['config'], useFactory: async (config) => config }, { useClass: Factory }]) {
      const app = await startApp({
        imports: [FlexiqModule.forRootAsync({ imports: [Config], ...source })],
        providers: [Echo],
      });
      expect((await (await app.get(FlexiqService).enqueue('echo', [1])).wait()).result).toBe(1);
    }
  });

  it('lets a feature module import the bare FlexiqModule', async () => {
    const feature = rootModule({ imports: [FlexiqModule], providers: [Echo] });
    const app = await startApp({ imports: [feature, FlexiqModule.forRoot(serverOptions())] });
    expect((await (await app.get(FlexiqService).enqueue('echo', [1])).wait()).result).toBe(1);
  });

  it('lends its entities to the app through a named DataSource', async () => {
    @Injectable()
    class Reports {
      constructor(@InjectRepository(RunEntity, FLEXIQ_DATA_SOURCE) readonly runs) {}
    }
    const app = await startApp({
      imports: [FlexiqModule.forRoot(serverOptions()), TypeOrmModule.forFeature([RunEntity], FLEXIQ_DATA_SOURCE)],
      providers: [Echo, Reports],
    });
    await (await app.get(FlexiqService).enqueue('echo')).wait();
    expect(await app.get(Reports).runs.countBy({ state: 'completed' })).toBe(1);
  });
});

describe('a refused boot', () => {
  class Duplicate {
    @Task('echo') echo() {}
  }

  it('releases the embedded directory', async () => {
    const embedded = { directory: scratchDirectory('refused') };
    const boot = (providers, options = {}) =>
      startApp({ imports: [FlexiqModule.forRoot({ embedded, ...options })], providers });

    await expect(boot([Echo], { migrations: 'check' })).rejects.toMatchObject({ code: 'SCHEMA_MISMATCH' });
    await expect(boot([Echo, Duplicate])).rejects.toMatchObject({ code: 'INVALID_TASK' });

    const queue = (await boot([Echo])).get(FlexiqService);
    expect((await (await queue.enqueue('echo', [1])).wait()).result).toBe(1);
  });

  it('says that the module is configured twice', async () => {
    const configured = () => FlexiqModule.forRoot({ embedded: { directory: scratchDirectory('twice') } });
    await expect(startApp({ imports: [configured(), nested(configured())] })).rejects.toThrow(/configured 2 times/);
  });

  it('names a wrong option', async () => {
    const imports = [FlexiqModule.forRootAsync({ useFactory: () => ({ autostart: false }) as any })];
    await expect(startApp({ imports })).rejects.toThrow(/"autostart".*"autoStart"/);
  });
});
