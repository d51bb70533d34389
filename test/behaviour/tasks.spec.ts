import { setTimeout as sleep } from 'node:timers/promises';
import { currentJob, FlexiqError, NonRetryableError, RetryAfterError } from 'nestjs-flexiq';
import { EMPTY, interval, NEVER, of, take, throwError } from 'rxjs';
import { until } from '../support/until.js';
import {
  aborted,
  allArguments,
  echo,
  eventually,
  finish,
  Gate,
  NO_BACKOFF,
  nodeOf,
  range,
  resultOf,
} from './probes.js';
import { describeEverywhere } from './set-ups.js';

const queues = { default: {}, own: {}, task: {}, fanOut: {}, submit: {} };
const tasks = { configured: { maxRetries: 1, queue: 'task' } };

describeEverywhere('a task', { worker: { queues }, tasks }, (app) => {
  const { task, define } = app;
  const enqueue = (handler, options?) => app.queue.enqueue(task(handler), [], options);

  function throwAttempt(): never {
    throw new RangeError(`attempt ${currentJob().attempt}`);
  }

  describe('handler', () => {
    it.each([
      ['a value', () => 1, 1],
      ['nothing', () => {}, undefined],
      ['a promise', () => sleep(1, 2), 2],
      ['an Observable, whose last value counts', () => interval(1).pipe(take(4)), 3],
      ['a promise of an Observable', async () => of(3, 4), 4],
      ['an empty Observable', () => EMPTY, undefined],
    ])('may return %s', async (_, handler, result) => {
      expect(await resultOf(enqueue(handler))).toBe(result);
    });

    it.each([
      ['a rejection', () => Promise.reject(new TypeError('no')), { name: 'TypeError', message: 'no' }],
      ["an Observable's error", () => throwError(() => new Error('no')), { name: 'Error', message: 'no' }],
      ['a string', () => Promise.reject('no'), { name: 'Error', message: 'no' }],
      ['a plain object', () => Promise.reject({ status: 503 }), { message: '{ status: 503 }' }],
      ['undefined', () => Promise.reject(), { message: 'undefined' }],
    ])('fails by %s', async (_, handler, error) => {
      expect((await finish(enqueue(handler, { maxRetries: 0 }))).run).toMatchObject({ state: 'failed', error });
    });

    it('fails with the cause of its error in the stack', async () => {
      const error = new TypeError('fetch failed', { cause: new Error('connect ECONNREFUSED') });

      const { run } = await finish(enqueue(() => Promise.reject(error), { maxRetries: 0 }));

      expect(run.error).toMatchObject({ name: 'TypeError', stack: expect.stringContaining('connect ECONNREFUSED') });
    });

    it('is enqueued with its arguments, as a run of one step', async () => {
      const name = task(allArguments);

      const { handle, run } = await finish(app.queue.enqueue(name, [1, [2]], { priority: 4, queue: 'own' }));

      expect(run).toMatchObject({ name, result: [1, [2]], progress: { total: 1, completed: 1, failed: 0 } });
      expect(await handle.nodes()).toMatchObject([{ nodeName: name, priority: 4, queue: 'own' }]);
    });

    it('is replaced by a later one of its name', async () => {
      const name = task(() => 'old');
      expect(await resultOf(app.queue.enqueue(name))).toBe('old');

      app.queue.task(name, () => 'new');

      expect(await resultOf(app.queue.enqueue(name))).toBe('new');
    });

    it('may submit a run and wait for it', async () => {
      const inner = task(() => currentJob().runId);

      const { run } = await finish(enqueue(async () => [await resultOf(app.queue.enqueue(inner)), currentJob().runId]));

      expect(run.result).toEqual([expect.not.stringContaining(run.runId), run.runId]);
    });

    it('waits while the worker is stopped, and stop() lets a running one finish', async () => {
      const gate = new Gate();
      const running = await enqueue(() => gate.pass('drained'));
      await gate.reachedBy(1);

      const stopped = Promise.all([app.queue.stop(), app.queue.stop()]);
      gate.open();
      await stopped;
      const waiting = await enqueue(() => 'later');

      expect(await running.result()).toBe('drained');
      expect(await waiting.nodes()).toMatchObject([{ status: 'pending', attempts: 0 }]);
      await Promise.all([app.queue.runWorker(), app.queue.runWorker()]);
      expect((await waiting.wait()).result).toBe('later');
    });
  });

  describe('attempt', () => {
    it('is made four times, and then the node keeps its arguments and its last error', async () => {
      const name = task(throwAttempt, NO_BACKOFF);

      const { handle, run } = await finish(app.queue.enqueue(name, ['kept']));

      const stack = expect.stringContaining('throwAttempt');
      const error = { name: 'RangeError', message: 'attempt 4', stack, nodeName: name };
      expect(run).toMatchObject({ state: 'failed', result: undefined, error });
      expect(await handle.nodes()).toMatchObject([{ status: 'failed', attempts: 4, error }]);
      expect(await handle.args(name)).toEqual(['kept']);
    });

    it('leaves no error behind when a later one succeeds', async () => {
      const flaky = () => (currentJob().attempt < 3 ? throwAttempt() : 'third time');

      const { handle, run } = await finish(enqueue(flaky, NO_BACKOFF));

      expect(run).toMatchObject({ result: 'third time', error: undefined });
      expect(await handle.nodes()).toMatchObject([{ status: 'completed', attempts: 3, error: undefined }]);
    });

    it('is counted for each child apart', async () => {
      const flaky = task((item) => (currentJob().attempt > item % 3 ? item : throwAttempt()), NO_BACKOFF);

      const { handle, run } = await finish(
        define()
          .fanOut('each', { task: flaky })
          .submit({ input: range(90) }),
      );

      expect(run.result).toEqual(range(90));
      expect((await handle.nodes({ offset: 1 })).map(({ attempts }) => attempts)).toEqual(
        range(90).map((item) => (item % 3) + 1),
      );
    });

    it('is the last after a NonRetryableError, or a subclass of it', async () => {
      class BadAddress extends NonRetryableError {
        override name = 'BadAddress';
      }

      const { handle } = await finish(enqueue(() => Promise.reject(new BadAddress('no such street'))));

      expect(await handle.nodes()).toMatchObject([
        { status: 'failed', attempts: 1, error: { name: 'BadAddress', message: 'no such street' } },
      ]);
    });

    it('is not spent by a RetryAfterError, whose delay is kept', async () => {
      const calls: { at: number; attempt: number }[] = [];
      const busy = () => {
        if (calls.push({ at: Date.now(), attempt: currentJob().attempt }) < 3) throw new RetryAfterError(60);
      };

      const { handle } = await finish(enqueue(busy, { maxRetries: 0 }));

      expect(await handle.nodes()).toMatchObject([{ status: 'completed', attempts: 1 }]);
      expect(calls.map(({ attempt }) => attempt)).toEqual([1, 1, 1]);
      for (const index of [1, 2]) expect(calls[index]!.at - calls[index - 1]!.at).toBeGreaterThanOrEqual(59);
    });

    it('waits twice as long each time, with jitter, up to maxMs', async () => {
      const times: number[] = [];
      const failing = () => (times.push(Date.now()), throwAttempt());

      const { run } = await finish(enqueue(failing, { maxRetries: 4, backoff: { initialMs: 25, maxMs: 100 } }));

      const logged = app.logs.filter((line) => line.includes(run.runId));
      const waits = logged.flatMap((line) => /again in (\d+) ms/.exec(line)?.[1] ?? []).map(Number);
      expect(waits).toHaveLength(4);
      for (const [index, ceiling] of [25, 50, 100, 100].entries()) {
        expect(waits[index]).toBeGreaterThan(ceiling / 2);
        expect(waits[index]).toBeLessThanOrEqual(ceiling);
        expect(times[index + 1]! - times[index]!).toBeGreaterThanOrEqual(waits[index]! - 1);
      }
    });

    it('is followed by the next within a second by default', async () => {
      const { runId } = await enqueue(throwAttempt);

      const line = await until(() => app.logs.find((logged) => logged.includes(runId)));

      const waitMs = Number(/again in (\d+) ms/.exec(line)![1]);
      expect(waitMs).toBeGreaterThan(500);
      expect(waitMs).toBeLessThanOrEqual(1_000);
    });

    it('shows why it failed while the next one waits', async () => {
      const handle = await enqueue(throwAttempt, { backoff: { initialMs: 3_600_000 } });

      await eventually(
        () => handle.nodes(),
        [
          expect.objectContaining({
            status: 'pending',
            attempts: 1,
            error: expect.objectContaining({ message: 'attempt 1' }),
          }),
        ],
      );
      expect(await handle.status()).toMatchObject({ state: 'running', error: undefined });
    });

    it('is aborted at its timeout and counts as failed, even if it then returns', async () => {
      const reasons: string[] = [];

      const { handle, run } = await finish(
        enqueue(async () => reasons.push(await aborted()), { timeoutMs: 20, maxRetries: 1, ...NO_BACKOFF }),
      );

      expect(reasons).toEqual(['timeout', 'timeout']);
      expect(run.error!.message).toMatch(/timed out after 20 ms.*timeoutMs/);
      expect(await handle.nodes()).toMatchObject([{ status: 'failed', attempts: 2 }]);
    });

    it.each([
      ['ignores its signal', () => new Promise(() => {})],
      ['is an Observable that never ends', () => NEVER],
    ])('times out when it %s', async (_, handler) => {
      const { run } = await finish(enqueue(handler, { timeoutMs: 20, maxRetries: 0 }));

      expect(run.error!.message).toContain('timed out');
    });

    it("has no timeout at 0, whatever its task's", async () => {
      const slow = task(() => sleep(50, 'done'), { timeoutMs: 1, maxRetries: 0 });

      expect(await resultOf(app.queue.enqueue(slow, [], { timeoutMs: 0 }))).toBe('done');
    });
  });

  describe('currentJob()', () => {
    it('describes the job, after any await', async () => {
      const describeJob = task(async () => {
        await sleep(1);
        const { runId, nodeName, index, attempt, signal, input } = currentJob();
        return { runId, nodeName, index, attempt, aborted: signal.aborted, input: await input() };
      });

      const { handle } = await finish(
        define()
          .step('one', describeJob)
          .fanOut('each', { task: describeJob })
          .submit({ input: ['a', 'b'] }),
      );

      const job = { runId: handle.runId, attempt: 1, aborted: false, input: ['a', 'b'] };
      expect(await handle.result('one')).toEqual({ ...job, nodeName: 'one' });
      expect(await handle.result('each')).toEqual([
        { ...job, nodeName: 'each[0]', index: 0 },
        { ...job, nodeName: 'each[1]', index: 1 },
      ]);
      expect(await resultOf(enqueue(() => currentJob().input()))).toBeUndefined();
    });

    it('has one idempotencyKey for each node, through attempts and retry()', async () => {
      const uses = new Map<string, number>();
      const count = () => {
        const { idempotencyKey } = currentJob();
        uses.set(idempotencyKey, (uses.get(idempotencyKey) ?? 0) + 1);
        throwAttempt();
      };
      const workflow = define().fanOut('each', { task: task(count, NO_BACKOFF), maxRetries: 1, toleratedFailures: 2 });

      for (const _run of range(2)) {
        const { handle } = await finish(workflow.submit({ input: ['same', 'same'] }));
        await handle.retry();
        await handle.wait();
      }

      expect([...uses.values()]).toEqual([4, 4, 4, 4]);
    });

    it('has the same idempotencyKey for a handler that first asks long after its timeout', async () => {
      const gate = new Gate();
      const keys: string[] = [];
      let calls = 0;
      const late = task(async () => {
        if (calls++ === 0) await gate.pass();
        keys.push(currentJob().idempotencyKey);
      });
      const options = { task: late, timeoutMs: 50, backoff: { initialMs: 1 } };

      await finish(
        define()
          .fanOut('each', options)
          .submit({ input: ['item'] }),
      );
      gate.open();
      await until(() => keys.length === 2);
      expect(keys[1]).toBe(keys[0]);
    });

    it('throws outside a handler', () => {
      expect(currentJob).toThrow(FlexiqError);
    });
  });

  describe('option', () => {
    const laneOf = async (handle, name) => {
      const { queue, priority } = await nodeOf(handle, name);
      return [queue, priority];
    };

    it("comes from the step, the task, a fan-in's fan-out and the submit, in that order", async () => {
      const plain = task(echo);
      const placed = task(echo, { queue: 'task' });

      const { handle } = await finish(
        define()
          .step('bare', plain)
          .step('byTask', placed)
          .step('byStep', placed, { queue: 'own', priority: 0 })
          .fanOut('bareEach', { task: plain })
          .fanOut('taskEach', { task: placed })
          .fanOut('each', { task: placed, queue: 'fanOut', priority: -2 })
          .fanIn('inherits', { after: 'each', task: plain })
          .fanIn('inByTask', { after: 'each', task: placed })
          .fanIn('inByStep', { after: 'each', task: placed, queue: 'own', priority: 2 ** 31 - 1 })
          .fanIn('inBySubmit', { after: 'taskEach', task: plain })
          .step('downstream', plain, { after: 'each' })
          .submit({ input: [1], queue: 'submit', priority: 7 }),
      );

      const expected = {
        bare: ['submit', 7],
        byTask: ['task', 7],
        byStep: ['own', 0],
        'bareEach[0]': ['submit', 7],
        'taskEach[0]': ['task', 7],
        'each[0]': ['fanOut', -2],
        inherits: ['fanOut', -2],
        inByTask: ['task', -2],
        inByStep: ['own', 2 ** 31 - 1],
        inBySubmit: ['submit', 7],
        downstream: ['submit', 7],
      };
      for (const [name, lane] of Object.entries(expected))
        expect([name, await laneOf(handle, name)]).toEqual([name, lane]);
    });

    it('for retries and timeouts follows the same order', async () => {
      const hang = () => new Promise(() => {});
      const strict = task(hang, { maxRetries: 2, timeoutMs: 12 });
      const child = task((item) => item || hang(), { maxRetries: 5, timeoutMs: 60_000 });
      const fanOutOptions = { maxRetries: 1, timeoutMs: 11, ...NO_BACKOFF };

      const { handle } = await finish(
        define()
          .fanOut('each', { task: child, toleratedFailures: 1, ...fanOutOptions })
          .fanIn('inherits', { after: 'each', task: task(hang) })
          .fanIn('byTask', { after: 'each', task: strict })
          .fanIn('byStep', { after: 'each', task: strict, maxRetries: 0, timeoutMs: 13 })
          .submit({ input: [0] }),
      );

      const failed = await handle.nodes({ status: 'failed' });
      expect(
        failed.map(({ nodeName, attempts, error }) => [nodeName, attempts, /\d+ ms/.exec(error!.message)![0]]),
      ).toEqual([
        ['each[0]', 2, '11 ms'],
        ['inherits', 2, '11 ms'],
        ['byTask', 3, '12 ms'],
        ['byStep', 1, '13 ms'],
      ]);
    });

    it('in the module\'s "tasks" goes over the task\'s own', async () => {
      app.queue.task('configured', throwAttempt, { maxRetries: 5, ...NO_BACKOFF });

      const { handle } = await finish(app.queue.enqueue('configured'));

      expect(await handle.nodes()).toMatchObject([{ attempts: 2, queue: 'task' }]);
    });
  });
});
