import { jest } from '@jest/globals';
import { Test } from '@nestjs/testing';
import { currentJob, FlexiqModule, FlexiqService, Task } from 'nestjs-flexiq';
import { runAsJob, useTestEngine } from 'nestjs-flexiq/testing';
import { map } from 'rxjs';
import { closeAfterTest, sharedApp, testModule } from './apps.js';

class Tasks {
  booted = false;

  @Task('double') double(value: number) {
    return value * 2;
  }

  @Task('booted') isBooted() {
    return this.booted;
  }

  @Task('thirdTry', { backoff: { initialMs: 3_600_000, maxMs: 3_600_000 } }) thirdTry() {
    if (currentJob().attempt < 3) throw new Error('Not yet.');
    return currentJob().attempt;
  }
}

describe('useTestEngine', () => {
  describe("with a production app's options", () => {
    const { NODE_ENV } = process.env;
    beforeAll(() => void (process.env.NODE_ENV = 'production'));
    afterAll(() => void (process.env.NODE_ENV = NODE_ENV));
    const shared = sharedApp(
      { providers: [Tasks] },
      {
        broker: { url: undefined },
        database: { url: undefined },
        worker: false,
        tracker: false,
        autoStart: false,
        migrations: 'check',
        limits: { maxItems: 3 },
      },
    );
    const doubleAll = (input) =>
      shared.queue.workflows.define('all').fanOut('each', { task: 'double' }).submit({ input });

    it('runs a workflow with no servers', async () => {
      expect((await (await doubleAll([1, 2, 3])).wait()).result).toEqual([2, 4, 6]);
    });

    it('keeps the limits', async () => {
      const error = await doubleAll([1, 2, 3, 4]).then(
        async (handle) => (await handle.wait()).error,
        (refusal) => refusal,
      );
      expect(error.message).toContain('maxItems');
    });

    it('skips backoff waits', async () => {
      expect((await shared.run('thirdTry')).result).toBe(3);
    });

    it('serves a queue that no task names', async () => {
      expect((await (await shared.queue.enqueue('double', [1], { queue: 'elsewhere' })).wait()).result).toBe(2);
    });

    it('fails an unknown task at once', async () => {
      const error = { message: expect.stringContaining('misspelt') };
      expect(await shared.run('misspelt')).toMatchObject({ state: 'failed', error });
    });
  });

  it('keeps the concurrency and interceptors of forRootAsync, and needs no init()', async () => {
    const options = {
      worker: { queues: { default: { concurrency: 2 } } },
      interceptors: [{ intercept: (_, next) => next.handle().pipe(map(String)) }],
    };
    const builder = Test.createTestingModule({ imports: [FlexiqModule.forRootAsync({ useFactory: () => options })] });
    const queue = closeAfterTest(await useTestEngine(builder).compile()).get(FlexiqService);
    let [running, most] = [0, 0];
    queue.task('count', async (item: number) => {
      most = Math.max(most, ++running);
      await new Promise((resolve) => setTimeout(resolve, 50));
      running--;
      return item;
    });

    const handle = await queue.workflows
      .define('all')
      .fanOut('each', { task: 'count' })
      .submit({ input: [1, 2, 3, 4, 5] });
    expect((await handle.wait()).result).toEqual(['1', '2', '3', '4', '5']);
    expect(most).toBeLessThanOrEqual(2);
  });

  it("still holds tasks back until the app's hooks have run", async () => {
    let handle;
    const hooks = {
      provide: 'hooks',
      inject: [FlexiqService, Tasks],
      useFactory: (queue, tasks) => ({
        async onApplicationBootstrap() {
          handle = await queue.enqueue('booted');
          await new Promise((resolve) => setTimeout(resolve, 200));
          tasks.booted = true;
        },
      }),
    };
    await closeAfterTest(await testModule({ providers: [Tasks, hooks] }).compile()).init();
    expect((await handle.wait()).result).toBe(true);
  });

  it('says so when the module has no FlexiqModule', async () => {
    await expect(useTestEngine(Test.createTestingModule({})).compile()).rejects.toThrow(/found no FlexiqModule/);
  });
});

describe('runAsJob', () => {
  it('gives a handler a whole job, across awaits', async () => {
    const job = await runAsJob(async () => {
      currentJob().progress(0.5);
      await currentJob().input();
      return currentJob();
    });
    expect(job).toMatchObject({ attempt: 1, nodeName: 'test', idempotencyKey: expect.stringContaining(job.runId) });
    expect(job.signal.aborted).toBe(false);
    expect(() => currentJob()).toThrow(expect.objectContaining({ code: 'NO_CURRENT_JOB' }));
  });

  it('takes the parts that a test sets', async () => {
    const progress = jest.fn();
    const seen = await runAsJob(
      async () => {
        const { attempt, nodeName, signal } = currentJob();
        currentJob().progress(1);
        return [attempt, nodeName, signal.aborted, await currentJob().input()];
      },
      { attempt: 3, index: 4, signal: AbortSignal.abort(), progress, input: async () => 'input' as any },
    );
    expect(seen).toEqual([3, 'test[4]', true, 'input']);
    expect(progress).toHaveBeenCalledWith(1);
  });
});
