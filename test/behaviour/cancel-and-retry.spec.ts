import { currentJob } from 'nestjs-flexiq';
import {
  aborted,
  echo,
  eventually,
  fail,
  finish,
  fulfilled,
  Gate,
  NO_BACKOFF,
  nodeOf,
  Overlap,
  range,
  rejected,
  resultOf,
  sorted,
  statuses,
  sum,
} from './probes.js';
import { describeEverywhere } from './set-ups.js';

describeEverywhere('a handle', {}, (app) => {
  const { task, define } = app;

  /** A task that fails for the items in `broken`, and records its calls. */
  function breakable(...items: unknown[]) {
    const broken = new Set(items);
    const calls: any[] = [];
    const name = task((item) => (calls.push(item), broken.has(item) ? fail(`bad ${item}`) : item));
    return { name, broken, calls };
  }

  async function retried(handle) {
    await handle.retry();
    return handle.wait();
  }

  describe('cancel()', () => {
    it('aborts what runs, starts nothing more, and keeps what has completed', async () => {
      const gate = new Gate();
      const handle = await define()
        .fanOut('each', { task: task((item) => (item ? gate.passOrAbort(item) : 'kept')), concurrency: 1 })
        .fanIn('collect', { after: 'each', task: task(echo) })
        .step('alert', task(echo), { after: 'collect', condition: 'on_failure' })
        .submit({ input: range(3) });
      await gate.reachedBy(1);

      await handle.cancel();

      expect(await handle.wait()).toMatchObject({
        state: 'cancelled',
        result: undefined,
        completedAt: expect.any(Date),
      });
      await eventually(() => statuses(handle), {
        each: 'cancelled',
        'each[0]': 'completed',
        'each[1]': 'cancelled',
        'each[2]': 'cancelled',
        collect: 'cancelled',
        alert: 'cancelled',
      });
      expect(await handle.result('each[0]')).toBe('kept');
      expect(gate.arrived).toEqual([1]);
    });

    it('stops a wide fan-out, and leaves no backlog', async () => {
      const gate = new Gate();
      const handle = await define()
        .fanOut('each', { task: task(gate.passOrAbort) })
        .submit({ input: range(100_000) });
      await gate.reachedBy(10);

      await handle.cancel();

      await eventually(() => app.backlog('default'), { waiting: 0, running: 0 });
      expect(gate.arrived).toHaveLength(10);
      expect(await handle.nodes({ offset: 100_000 })).toMatchObject([{ nodeName: 'each[99999]', status: 'cancelled' }]);
    });

    it('spares always steps the first time, and takes them the second', async () => {
      const [work, cleanUp] = [new Gate(), new Gate()];
      const reasons: string[] = [];
      const hold = task(async (outcome) => {
        void cleanUp.pass(outcome);
        fail(`${reasons.push(await aborted())}`);
      });
      const handle = await define()
        .step('work', task(work.passOrAbort))
        .step('cleanUp', hold, { after: 'work', condition: 'always' })
        .step('last', task(echo), { after: 'cleanUp', condition: 'always' })
        .submit();
      await work.reachedBy(1);

      await handle.cancel();
      await cleanUp.reachedBy(1);
      expect(cleanUp.arrived).toEqual([rejected({ nodeName: 'work', message: 'The run was cancelled.' })]);
      expect((await handle.status()).state).toBe('running');
      expect(reasons).toEqual([]);
      await handle.cancel();

      expect((await handle.wait()).state).toBe('cancelled');
      await eventually(() => reasons, ['cancelled']);
      await eventually(() => statuses(handle), { work: 'cancelled', cleanUp: 'cancelled', last: 'cancelled' });
    });

    it.each([
      ['tasks', (name) => ({ task: name })],
      ['workflows', (name) => ({ workflow: define().step('only', name) })],
    ])('lets an always fan-out of %s run in full', async (_, runs) => {
      const gate = new Gate();
      const handle = await define()
        .step('list', task(range))
        .step('work', task(gate.passOrAbort), { after: 'list' })
        .fanOut('release', { after: 'work', itemsFrom: 'list', condition: 'always', ...runs(task(echo)) })
        .submit({ input: 3 });
      await gate.reachedBy(1);

      await handle.cancel();

      expect((await handle.wait()).state).toBe('cancelled');
      expect(await handle.result('release')).toEqual(range(3));
    });

    it('ends a run that is delayed, or that nobody can run', async () => {
      const handles = [
        await app.queue.enqueue(task(echo), [], { delayMs: 3_600_000 }),
        await app.queue.enqueue('unknown'),
      ];

      for (const handle of handles) {
        await handle.cancel();
        expect((await handle.wait()).state).toBe('cancelled');
        expect(await handle.nodes()).toMatchObject([{ status: 'cancelled', attempts: 0, waitingReason: undefined }]);
      }
    });

    it('works from within a handler of the run', async () => {
      const quit = task(async () => {
        await app.queue.workflows.handle(currentJob().runId).cancel();
        return aborted();
      });

      const { handle, run } = await finish(
        define().step('quit', quit).step('next', task(echo), { after: 'quit' }).submit(),
      );

      expect(run.state).toBe('cancelled');
      expect(await nodeOf(handle, 'next')).toMatchObject({ status: 'cancelled', attempts: 0 });
    });

    it('leaves a run that has ended as it is', async () => {
      for (const handler of [() => 1, () => fail()]) {
        const { handle, run } = await finish(app.queue.enqueue(task(handler)));
        await handle.cancel();
        expect(await handle.wait()).toEqual(run);
      }
    });
  });

  describe('retry()', () => {
    it('runs the failed and cancelled nodes and the steps after them, as often as it takes', async () => {
      const [list, each] = [breakable(), breakable(1, 3)];
      const { handle, run } = await finish(
        define()
          .step('list', list.name)
          .fanOut('each', { after: 'list', task: each.name, concurrency: 1 })
          .fanIn('collect', { after: 'each', task: task(echo) })
          .submit({ input: range(5) }),
      );
      expect(run.error).toMatchObject({ nodeName: 'each[1]' });

      expect((await retried(handle)).error).toMatchObject({ nodeName: 'each[1]' });
      each.broken.delete(1);
      expect((await retried(handle)).error).toMatchObject({ nodeName: 'each[3]' });
      each.broken.delete(3);

      expect(await retried(handle)).toMatchObject({
        state: 'completed',
        result: range(5),
        error: undefined,
        progress: { total: 8, completed: 8, failed: 0 },
        createdAt: run.createdAt,
      });
      expect(list.calls).toHaveLength(1);
      expect(each.calls.filter((item) => item % 2 === 0)).toEqual([0, 2, 4]);
      expect((await handle.nodes()).filter(({ error }) => error)).toEqual([]);
    });

    it('gives a node all its attempts again', async () => {
      const attempts: number[] = [];
      const broken = task(() => Promise.reject(new Error(`${attempts.push(currentJob().attempt)}`)), NO_BACKOFF);
      const { handle } = await finish(app.queue.enqueue(broken, [], { maxRetries: 1 }));

      expect((await retried(handle)).error!.message).toBe('4');
      expect(attempts).toEqual([1, 2, 1, 2]);
    });

    it('resumes a cancelled run under the same cap', async () => {
      const [before, after, overlap] = [new Gate(), new Gate(), new Overlap()];
      let gate = before;
      const handle = await define()
        .fanOut('each', { task: task(overlap.around((item) => gate.passOrAbort(item))), concurrency: 3 })
        .submit({ input: range(30) });
      await before.reachedBy(3);

      gate = after;
      await handle.cancel();
      await handle.retry();
      await after.reachedBy(3);
      after.open();

      expect(await handle.wait()).toMatchObject({ state: 'completed', result: range(30) });
      expect(sorted(after.arrived)).toEqual(range(30));
      expect(overlap.peak).toBe(3);
    });

    it.each([
      ['tasks', (name) => ({ task: name })],
      ['workflows', (name) => ({ workflow: define().step('only', name) })],
    ])('keeps the cap and the results of a fan-out of %s through many cancels', async (_, runs) => {
      const [overlap, last] = [new Overlap(), new Gate()];
      const handle = await define()
        .fanOut('each', { ...runs(task(overlap.around())), concurrency: 3 })
        .step('last', task(last.passOrAbort), { after: 'each' })
        .submit({ input: range(30) });

      for (const _round of range(12)) {
        await handle.cancel();
        await handle.retry();
      }
      last.open();

      expect(await handle.wait()).toMatchObject({ state: 'completed', result: range(30) });
      expect(overlap.peak).toBeLessThanOrEqual(3);
    });

    it('is not hurt by a handler from before it that fails late', async () => {
      const [late, fresh] = [new Gate(), new Gate()];
      const work = task(() =>
        late.arrived.length ? fresh.passOrAbort('fresh') : late.pass().then(() => fail('late')),
      );
      const handle = await app.queue.enqueue(work);
      await late.reachedBy(1);
      await handle.cancel();

      await handle.retry();
      late.open();
      await fresh.reachedBy(1);
      fresh.open();

      expect(await handle.wait()).toMatchObject({ state: 'completed', result: 'fresh' });
    });

    it('runs a step again exactly if it shows as cancelled, when its handler returned after the cancel', async () => {
      const gate = new Gate();
      const handle = await define()
        .step('work', task(gate.pass))
        .step('cleanUp', task(echo), { after: 'work', condition: 'always' })
        .submit();
      await gate.reachedBy(1);
      await handle.cancel();
      gate.open();
      await handle.wait();
      const { status } = await nodeOf(handle, 'work');

      expect((await retried(handle)).state).toBe('completed');
      expect([status, gate.arrived.length]).toEqual(status === 'cancelled' ? ['cancelled', 2] : ['completed', 1]);
    });

    it('runs tolerated failures of a completed run, and the fan-in again', async () => {
      const each = breakable(1, 2);
      const { handle } = await finish(
        define()
          .fanOut('each', { task: each.name, toleratedFailures: 2 })
          .fanIn('collect', { after: 'each', task: task(echo) })
          .submit({ input: range(3) }),
      );

      each.broken.delete(1);
      expect((await retried(handle)).result).toEqual([fulfilled(0), fulfilled(1), rejected({ message: 'bad 2' })]);
      each.broken.delete(2);
      expect((await retried(handle)).result).toEqual(range(3).map(fulfilled));
      expect(sorted(each.calls)).toEqual([0, 1, 1, 2, 2, 2]);
    });

    it('runs a failed batch whole', async () => {
      const calls: number[][] = [];
      const flaky = task((items) => (calls.push(items) === 2 ? fail() : items));
      const { handle } = await finish(
        define()
          .fanOut('each', { task: flaky, batchSize: 2, concurrency: 1 })
          .submit({ input: range(4) }),
      );

      expect((await retried(handle)).result).toEqual(range(4));
      expect(calls).toEqual([
        [0, 1],
        [2, 3],
        [2, 3],
      ]);
    });

    it.each([
      ['tasks', (name) => ({ task: name })],
      ['workflows', (name) => ({ workflow: define().step('only', name) })],
    ])('starts a later fan-out of %s over, at its new width', async (_, runs) => {
      const [first, second] = [breakable(1), breakable()];
      const good = task((outcomes) => outcomes.flatMap(({ value }) => value ?? []));
      const { handle, run } = await finish(
        define()
          .fanOut('first', { task: first.name, toleratedFailures: 1 })
          .fanIn('good', { after: 'first', task: good })
          .fanOut('second', { after: 'good', ...runs(second.name) })
          .submit({ input: [1, 2, 3] }),
      );
      expect(run.result).toEqual([2, 3]);

      first.broken.clear();
      const again = await retried(handle);

      expect(again.result).toEqual([1, 2, 3]);
      expect(again.progress.completed).toBe(again.progress.total);
      expect(sorted(second.calls)).toEqual([1, 2, 2, 3, 3]);
      expect(await handle.nodes({ step: 'second' })).toMatchObject([{ fanOutCount: 3 }, {}, {}, {}]);
      expect(await handle.args('second[0]')).toEqual([1]);
    });

    it('never gives the idempotencyKey of one item to another', async () => {
      const check = breakable('x');
      const keys: [item: string, key: string][] = [];
      const { handle } = await finish(
        define()
          .fanOut('check', { task: check.name, toleratedFailures: 1 })
          .fanIn('valid', { after: 'check', task: task((outcomes) => outcomes.flatMap(({ value }) => value ?? [])) })
          .fanOut('pay', {
            after: 'valid',
            task: task((item) => keys.push([item, currentJob().idempotencyKey])),
            concurrency: 1,
          })
          .submit({ input: ['w', 'x', 'y'] }),
      );

      check.broken.clear();
      await retried(handle);

      expect(keys.map(([item]) => item)).toEqual(['w', 'y', 'w', 'x', 'y']);
      expect(keys[2]).toEqual(keys[0]);
      expect(keys[3]![1]).not.toBe(keys[1]![1]);
    });

    it('decides conditional steps anew, and leaves other branches alone', async () => {
      const [work, aside, alert, cleanUp] = [breakable('x'), breakable(), breakable(), breakable()];
      const { handle } = await finish(
        define()
          .step('aside', aside.name)
          .step('work', work.name)
          .step('alert', alert.name, { after: 'work', condition: 'on_failure' })
          .step('cleanUp', cleanUp.name, { after: 'work', condition: 'always' })
          .submit({ input: 'x' }),
      );

      work.broken.clear();

      expect(await retried(handle)).toMatchObject({ state: 'completed', result: 'x' });
      expect(await statuses(handle)).toEqual({
        aside: 'completed',
        work: 'completed',
        alert: 'skipped',
        cleanUp: 'completed',
      });
      expect(await handle.result('alert')).toBeUndefined();
      expect(cleanUp.calls.map(({ status }) => status)).toEqual(['rejected', 'fulfilled']);
      expect([aside.calls.length, alert.calls.length]).toEqual([1, 1]);
    });

    it('runs only the fan-in when that is what failed', async () => {
      const each = breakable();
      let calls = 0;
      const flaky = task((results) => (calls++ ? sum(results) : fail()));
      const { handle } = await finish(
        define()
          .fanOut('each', { task: each.name })
          .fanIn('total', { after: 'each', task: flaky })
          .submit({ input: range(4) }),
      );

      expect((await retried(handle)).result).toBe(6);
      expect(each.calls).toHaveLength(4);
    });

    it('fails again on a source that is not an array', async () => {
      const { handle, run } = await finish(
        define()
          .fanOut('each', { task: task(echo) })
          .submit({ input: 'text' }),
      );

      expect(await retried(handle)).toMatchObject({ state: 'failed', error: { message: run.error!.message } });
    });

    it('has nothing to do on a flawless run', async () => {
      const { handle, run } = await finish(app.queue.enqueue(task(() => Math.random())));

      expect(await retried(handle)).toEqual(run);
    });

    it('is refused on a running run, so of several at once only one counts', async () => {
      const gate = new Gate();
      let calls = 0;
      const { handle } = await finish(app.queue.enqueue(task(() => (calls++ ? gate.pass(calls) : fail()))));

      const outcomes = await Promise.allSettled(range(3).map(() => handle.retry()));
      gate.open();

      expect(outcomes.filter(({ status }) => status === 'rejected')).toEqual(
        Array(2).fill(rejected({ code: 'INVALID_STATE' })),
      );
      expect(await resultOf(Promise.resolve(handle))).toBe(2);
    });
  });
});
