import { currentJob } from 'nestjs-flexiq';
import {
  aborted,
  echo,
  eventually,
  fail,
  finish,
  fulfilled,
  Gate,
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

describeEverywhere(
  'a fan-out of workflows',
  { worker: { queues: { default: {}, single: { concurrency: 1 } } } },
  (app) => {
    const { task, define } = app;
    const childOf = async (handle, name) => app.queue.workflows.handle((await nodeOf(handle, name)).childRunId!);
    const childStates = async (parentRunId) =>
      (await app.queue.workflows.list({ parentRunId })).map(({ state }) => state);

    /** Groups of items, each summed by a child run that has a child run for each item. */
    const threeLevels = (leaf, options = {}) =>
      define()
        .fanOut('groups', {
          workflow: define()
            .fanOut('items', { workflow: define().step('leaf', task(leaf)) })
            .fanIn('subtotal', { after: 'items', task: task(sum) }),
          ...options,
        })
        .fanIn('subtotals', { after: 'groups', task: task(echo) });

    it('makes each item the input of a child run, which can be read like any run', async () => {
      const name = app.unique('pipeline');
      const pipeline = define(name)
        .step(
          'double',
          task((item) => item * 2),
        )
        .step(
          'describe',
          task(async (doubled) => [await currentJob().input(), doubled, currentJob().runId]),
          { after: 'double' },
        );

      const { handle, run } = await finish(
        define()
          .fanOut('each', { workflow: pipeline })
          .submit({ input: [5, 6] }),
      );

      const ids = (await handle.nodes({ offset: 1 })).map(({ childRunId }) => childRunId!);
      expect(run.result).toEqual([
        [5, 10, ids[0]],
        [6, 12, ids[1]],
      ]);
      expect(run.progress).toEqual({ total: 7, completed: 7, failed: 0 });
      expect(await handle.args('each[1]')).toEqual([6]);
      expect(await app.queue.workflows.handle(ids[1]!).wait()).toMatchObject({
        name,
        state: 'completed',
        parentRunId: run.runId,
        result: [6, 12, ids[1]],
      });
      expect((await app.queue.workflows.list({ parentRunId: run.runId })).map(({ runId }) => runId).sort()).toEqual(
        ids.toSorted(),
      );
      expect(await app.queue.workflows.list({ name })).toEqual([]);
    });

    it('lets one item go through its pipeline while another is held', async () => {
      const [held, second] = [new Gate(), new Gate()];
      const pipeline = define()
        .step(
          'first',
          task((item) => (item ? item : held.pass(item))),
        )
        .step('second', task(second.pass), { after: 'first' });
      const handle = await define()
        .fanOut('each', { workflow: pipeline })
        .submit({ input: [0, 1] });

      second.open();
      await eventually(() => statuses(handle), { each: 'running', 'each[0]': 'running', 'each[1]': 'completed' });
      held.open();

      expect((await handle.wait()).result).toEqual([0, 1]);
      expect(second.arrived).toEqual([1, 0]);
    });

    it('nests on a single slot, as a waiting parent holds none, and passes its queue and priority down', async () => {
      const { handle, run } = await finish(
        threeLevels(echo, { priority: 3 }).submit({ input: [[1, 2], [], [3, 4, 5]], queue: 'single' }),
      );

      expect(run.result).toEqual([3, 0, 12]);
      const leaf = await childOf(await childOf(handle, 'groups[2]'), 'items[0]');
      expect(await leaf.nodes()).toMatchObject([{ nodeName: 'leaf', queue: 'single', priority: 3 }]);
    });

    it('runs more child runs than it keeps open at once', async () => {
      const workflow = define().fanOut('each', { workflow: define().step('only', task(echo)) });

      expect(await resultOf(workflow.submit({ input: range(1_100) }))).toEqual(range(1_100));
    });

    it('completes child runs that need no job', async () => {
      const workflow = define().fanOut('each', {
        workflow: define().fanOut('none', { task: 'unused' }),
        concurrency: 2,
      });

      expect(await resultOf(workflow.submit({ input: Array(9).fill([]) }))).toEqual(Array(9).fill([]));
    });

    it('counts whole child runs against its concurrency', async () => {
      const [overlap, gate] = [new Overlap(), new Gate()];
      const pipeline = define()
        .step(
          'enter',
          task((item) => (overlap.enter(), gate.pass(item))),
        )
        .step(
          'leave',
          task((item) => (overlap.leave(), item)),
          { after: 'enter' },
        );
      const handle = await define()
        .fanOut('each', { workflow: pipeline, concurrency: 3 })
        .submit({ input: range(15) });

      await gate.reachedBy(3);
      gate.open();

      expect((await handle.wait()).result).toEqual(range(15));
      expect(overlap.peak).toBe(3);
    });

    it('shows the progress of every level', async () => {
      const gate = new Gate();
      const handle = await threeLevels((item) => (item === 3 ? gate.pass(item) : item)).submit({
        input: [[1], [2, 3]],
      });

      // 4 nodes at the top, 3 + 4 in the groups, and 3 leaves.
      await eventually(async () => (await handle.status()).progress, { total: 14, completed: 7, failed: 0 });
      gate.open();

      expect((await handle.wait()).progress).toEqual({ total: 14, completed: 14, failed: 0 });
    });

    it('passes a failure up, and cancels the other child runs at every level', async () => {
      const gate = new Gate();
      const leaf = (item) => (item === 0 ? gate.reachedBy(2).then(() => fail('deep')) : gate.passOrAbort(item));

      const { handle, run } = await finish(threeLevels(leaf, { concurrency: 2 }).submit({ input: [[0, 1], [2], [3]] }));

      expect(run).toMatchObject({ state: 'failed', error: { message: 'deep', nodeName: 'groups[0]' } });
      expect(await statuses(handle)).toEqual({
        groups: 'failed',
        'groups[0]': 'failed',
        'groups[1]': 'cancelled',
        'groups[2]': 'cancelled',
        subtotals: 'skipped',
      });
      expect(await childStates((await nodeOf(handle, 'groups[1]')).childRunId)).toEqual(['cancelled']);
      expect(sorted(gate.arrived)).toEqual([1, 2]);
    });

    it('tolerates failed child runs', async () => {
      const workflow = threeLevels((item) => item || fail('deep'), { toleratedFailures: '50%' });

      expect(
        await resultOf(
          workflow.submit({
            input: [
              [1, 0],
              [2, 3],
            ],
          }),
        ),
      ).toEqual([rejected({ message: 'deep' }), fulfilled(5)]);
    });

    it('passes a cancel down, and cleans up from the inside out', async () => {
      const events: string[] = [];
      const gate = new Gate();
      const work = task(async () => {
        void gate.pass();
        events.push(await aborted());
        throw new Error('interrupted');
      });
      const cleanUp = task((_outcome, level) => events.push(level));
      const pipeline = define()
        .step('work', work)
        .step('cleanUp', cleanUp, { after: 'work', condition: 'always', args: ['inner'] });
      const handle = await define()
        .fanOut('each', { workflow: pipeline, concurrency: 1 })
        .step('cleanUp', cleanUp, { after: 'each', condition: 'always', args: ['outer'] })
        .submit({ input: range(3) });
      await gate.reachedBy(1);

      await handle.cancel();

      expect((await handle.wait()).state).toBe('cancelled');
      expect(events).toEqual(['cancelled', 'inner', 'outer']);
      expect(await childStates(handle.runId)).toEqual(['cancelled']);
    });

    it('passes a second cancel down to the clean-ups', async () => {
      const [work, cleanUp] = [new Gate(), new Gate()];
      const pipeline = define()
        .step('work', task(work.passOrAbort))
        .step('cleanUp', task(cleanUp.passOrAbort), { after: 'work', condition: 'always' });
      const handle = await define()
        .fanOut('each', { workflow: pipeline })
        .submit({ input: [1] });
      await work.reachedBy(1);
      await handle.cancel();
      await cleanUp.reachedBy(1);
      expect((await handle.status()).state).toBe('running');

      await handle.cancel();

      expect((await handle.wait()).state).toBe('cancelled');
      await eventually(async () => statuses(await childOf(handle, 'each[0]')), {
        work: 'cancelled',
        cleanUp: 'cancelled',
      });
    });

    it('counts a child run that is cancelled on its own as a failure, which a retry makes good', async () => {
      const gate = new Gate();
      const handle = await define()
        .fanOut('each', { workflow: define().step('only', task(gate.passOrAbort)), toleratedFailures: 1 })
        .submit({ input: [0, 1] });
      await gate.reachedBy(2);
      const child = await childOf(handle, 'each[0]');

      await child.cancel();
      await eventually(async () => (await child.nodes())[0]!.status, 'cancelled');
      await resultOf(app.queue.enqueue(task(echo)));
      gate.open();

      expect((await handle.wait()).result).toEqual([
        rejected({ message: expect.stringContaining('cancelled') }),
        fulfilled(1),
      ]);
      await handle.retry();
      expect((await handle.wait()).result).toEqual([fulfilled(0), fulfilled(1)]);
    });

    it('passes a retry down, and runs only what failed or never ran', async () => {
      const calls: number[] = [];
      let broken = true;
      const leaf = (item) => (calls.push(item), item === 3 && broken ? fail() : item);
      const { handle } = await finish(threeLevels(leaf, { concurrency: 1 }).submit({ input: [[1, 2], [3], [4, 5]] }));
      const failedChild = await childOf(handle, 'groups[1]');
      await expect(failedChild.retry()).rejects.toThrow(handle.runId);

      broken = false;
      await handle.retry();

      expect(await handle.wait()).toMatchObject({
        state: 'completed',
        result: [3, 3, 9],
        progress: { total: 21, completed: 21, failed: 0 },
      });
      expect(sorted(calls)).toEqual([1, 2, 3, 3, 4, 5]);
      expect(await failedChild.result()).toBe(3);
    });

    it('passes a retry down to failures that a child run tolerated', async () => {
      const calls: number[] = [];
      const flaky = task((item) =>
        calls.push(item) && item === 2 && calls.indexOf(2) === calls.length - 1 ? fail() : item,
      );
      const inner = define()
        .fanOut('items', { task: flaky, toleratedFailures: 1 })
        .fanIn('subtotal', { after: 'items', task: task((outcomes) => sum(outcomes.map(({ value = 0 }) => value))) });
      const workflow = define()
        .fanOut('groups', { workflow: inner })
        .fanIn('total', { after: 'groups', task: task(sum) });
      const { handle, run } = await finish(workflow.submit({ input: [[1, 2], [4]] }));
      expect(run).toMatchObject({ state: 'completed', result: 5, progress: { total: 11, completed: 10, failed: 1 } });

      await handle.retry();

      expect(await handle.wait()).toMatchObject({ result: 7, progress: { total: 11, completed: 11, failed: 0 } });
      expect(sorted(calls)).toEqual([1, 2, 2, 4]);
    });
  },
);
