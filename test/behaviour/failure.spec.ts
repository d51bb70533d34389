import {
  aborted,
  allArguments,
  echo,
  eventually,
  fail,
  finish,
  fulfilled,
  Gate,
  NO_BACKOFF,
  nodeOf,
  range,
  rejected,
  resultOf,
  statuses,
} from './probes.js';
import { describeEverywhere } from './set-ups.js';

describeEverywhere('failure', { worker: { queues: { default: {}, single: { concurrency: 1 } } } }, (app) => {
  const { task, define } = app;

  describe('of a child', () => {
    it('cancels the waiting children, fails the fan-out and the run, and skips what follows', async () => {
      const started: number[] = [];
      const process = task((item) => {
        started.push(item);
        if (item === 1) throw new Error('bad file');
        return item;
      });

      const { handle, run } = await finish(
        define()
          .step('list', task(range))
          .fanOut('process', { after: 'list', task: process, maxRetries: 0, queue: 'single' })
          .fanIn('collect', { after: 'process', task: task(echo) })
          .step('notify', task(echo), { after: 'collect' })
          .submit({ input: 5 }),
      );

      const error = { name: 'Error', message: 'bad file', nodeName: 'process[1]' };
      expect(run).toMatchObject({ state: 'failed', result: undefined, error });
      expect(run.progress).toEqual({ total: 9, completed: 2, failed: 2 });
      expect(await statuses(handle)).toEqual({
        list: 'completed',
        process: 'failed',
        'process[0]': 'completed',
        'process[1]': 'failed',
        'process[2]': 'cancelled',
        'process[3]': 'cancelled',
        'process[4]': 'cancelled',
        collect: 'skipped',
        notify: 'skipped',
      });
      expect(await nodeOf(handle, 'process')).toMatchObject({ error, fanOutCount: 5 });
      await resultOf(app.queue.enqueue(task(echo), [], { queue: 'single', priority: -1 }));
      expect(started).toEqual([0, 1]);
    });

    it('counts only when its attempts are spent', async () => {
      let calls = 0;
      const broken = task(() => Promise.reject(new Error(`call ${++calls}`)));

      const { run } = await finish(
        define()
          .fanOut('each', { task: broken, maxRetries: 2, ...NO_BACKOFF })
          .submit({ input: [1] }),
      );

      expect(run.error).toMatchObject({ message: 'call 3', nodeName: 'each[0]' });
    });

    it('aborts running siblings: one that still returns keeps its result, and any other is cancelled', async () => {
      const siblings = new Gate();
      const process = task(async (item) => {
        if (item === 'fails') return siblings.reachedBy(2).then(() => fail());
        void siblings.pass();
        const code = await aborted();
        return item === 'returns' ? code : Promise.reject(new Error('interrupted'));
      });

      const { handle, run } = await finish(
        define()
          .fanOut('each', { task: process })
          .submit({ input: ['returns', 'throws', 'fails'] }),
      );

      expect(run.error).toMatchObject({ nodeName: 'each[2]' });
      await eventually(() => statuses(handle), {
        each: 'failed',
        'each[0]': 'completed',
        'each[1]': 'cancelled',
        'each[2]': 'failed',
      });
      expect(await handle.result('each[0]')).toBe('cancelled');
    });

    it('fails the run without waiting for a sibling that ignores its signal', async () => {
      const deaf = new Gate();
      const process = task((item) => (item ? deaf.reachedBy(1).then(() => fail()) : deaf.pass()));

      const { run } = await finish(
        define()
          .fanOut('each', { task: process })
          .submit({ input: [0, 1] }),
      );

      expect(run.state).toBe('failed');
    });

    it('cancels a sibling that waits for its next attempt', async () => {
      const last = new Gate();
      const process = task((item) => (item ? last.pass().then(() => fail()) : Promise.reject(new Error('again'))));
      const handle = await define()
        .fanOut('each', { task: process, backoff: { initialMs: 3_600_000 } })
        .submit({ input: [0, 1] });
      await eventually(async () => (await nodeOf(handle, 'each[0]')).error?.message, 'again');

      last.open();

      expect((await handle.wait()).error).toMatchObject({ nodeName: 'each[1]' });
      expect(await nodeOf(handle, 'each[0]')).toMatchObject({ status: 'cancelled', attempts: 1 });
    });

    it('lets another branch finish before the run fails', async () => {
      const other = new Gate();
      const handle = await define()
        .fanOut('each', { task: task(() => fail()) })
        .step('other', task(other.passOrAbort))
        .step('join', task(echo), { after: ['each', 'other'] })
        .step(
          'afterOther',
          task(() => 'done'),
          { after: 'other' },
        )
        .submit({ input: [1] });

      await eventually(async () => (await nodeOf(handle, 'join')).status, 'skipped');
      expect((await handle.status()).state).toBe('running');
      other.open();

      expect(await handle.wait()).toMatchObject({ state: 'failed', result: 'done', error: { nodeName: 'each[0]' } });
    });
  });

  describe('and conditions', () => {
    const guarded = (work) =>
      define()
        .step(
          'fine',
          task(() => 'fine'),
        )
        .fanOut('each', { task: task(work) })
        .fanIn('collect', { after: 'each', task: task(echo) })
        .step('alert', task(allArguments), { after: ['fine', 'collect'], condition: 'on_failure', args: ['x'] })
        .step('cleanUp', task(allArguments), { after: ['collect', 'fine'], condition: 'always' });

    it('without one, on_failure is skipped, always runs, and the result is that of the last on_success step', async () => {
      const { handle, run } = await finish(guarded(echo).submit({ input: [1] }));

      expect(run).toMatchObject({ state: 'completed', result: [1] });
      expect(await statuses(handle)).toMatchObject({ alert: 'skipped', cleanUp: 'completed' });
      expect(await handle.result('cleanUp')).toEqual([fulfilled([1]), fulfilled('fine')]);
    });

    it('with one, both run and get the root cause, and the run still fails', async () => {
      const { handle, run } = await finish(guarded(() => fail('root')).submit({ input: [1] }));

      const cause = rejected({ name: 'NonRetryableError', message: 'root', nodeName: 'each[0]' });
      expect(run).toMatchObject({ state: 'failed', result: undefined, error: { message: 'root' } });
      expect(await handle.result('alert')).toEqual([fulfilled('fine'), cause, 'x']);
      expect(await handle.result('cleanUp')).toEqual([cause, fulfilled('fine')]);
    });

    it('that is tolerated raises no alert', async () => {
      const { handle } = await finish(
        define()
          .fanOut('each', { task: task(() => fail()), toleratedFailures: 1 })
          .step('alert', task(echo), { after: 'each', condition: 'on_failure' })
          .submit({ input: [1] }),
      );

      expect(await statuses(handle)).toEqual({ each: 'completed', 'each[0]': 'failed', alert: 'skipped' });
    });

    it('a step skipped without one passes no failure on', async () => {
      const { handle, run } = await finish(
        define()
          .step('work', task(echo))
          .step('alert', task(echo), { after: 'work', condition: 'on_failure' })
          .step('page', task(echo), { after: 'alert' })
          .step('escalate', task(echo), { after: 'alert', condition: 'on_failure' })
          .step(
            'cleanUp',
            task(({ status }) => status),
            { after: 'alert', condition: 'always' },
          )
          .submit(),
      );

      expect(run.state).toBe('completed');
      expect(await statuses(handle)).toMatchObject({ page: 'skipped', escalate: 'skipped', cleanUp: 'completed' });
    });

    it('in a clean-up fails a run that had none, and does not hide an earlier one', async () => {
      const workflow = define()
        .step(
          'work',
          task((fine) => fine || fail('first')),
        )
        .step(
          'cleanUp',
          task(() => fail('second')),
          { after: 'work', condition: 'always' },
        );

      expect((await finish(workflow.submit({ input: true }))).run).toMatchObject({
        state: 'failed',
        error: { message: 'second' },
      });
      expect((await finish(workflow.submit({ input: false }))).run.error).toMatchObject({ message: 'first' });
    });

    it('a fan-out can undo each item, and a fan-in can run always', async () => {
      const { handle } = await finish(
        define()
          .step('list', task(range))
          .fanOut('book', { after: 'list', task: task((item) => (item === 1 ? fail() : item)) })
          .fanOut('undo', {
            after: 'book',
            itemsFrom: 'list',
            task: task((item) => `undid ${item}`),
            condition: 'on_failure',
          })
          .fanIn('undone', { after: 'undo', task: task(echo) })
          .fanIn('report', { after: 'book', task: task(echo), condition: 'always' })
          .submit({ input: 2 }),
      );

      expect(await handle.result('undone')).toEqual(['undid 0', 'undid 1']);
      expect(await handle.result('report')).toEqual(rejected({ nodeName: 'book[1]' }));
    });

    it.each(['on_failure', 'always'] as const)('%s waits for aborted handlers to return', async (condition) => {
      const events: string[] = [];
      const [started, leaving] = [new Gate(), new Gate()];
      const process = task(async (item) => {
        if (item) return started.reachedBy(1).then(() => fail());
        void started.pass();
        await leaving.pass(await aborted());
        events.push('returned');
        throw new Error('interrupted');
      });
      const handle = await define()
        .fanOut('each', { task: process })
        .fanIn('collect', { after: 'each', task: task(echo) })
        .step(
          'cleanUp',
          task(() => events.push('cleaned up')),
          { after: 'collect', condition },
        )
        .submit({ input: [0, 1] });

      await leaving.reachedBy(1);
      await resultOf(app.queue.enqueue(task(echo)));
      expect(await statuses(handle)).toMatchObject({ each: 'failed', collect: 'skipped', cleanUp: 'pending' });
      leaving.open();

      expect((await handle.wait()).state).toBe('failed');
      expect(events).toEqual(['returned', 'cleaned up']);
    });

    it('a clean-up waits no longer than the timeout of a handler that ignores its signal', async () => {
      const deaf = new Gate();
      const handle = await define()
        .step('work', task(deaf.pass), { timeoutMs: 300, maxRetries: 0 })
        .step(
          'cleanUp',
          task(() => 'cleaned up'),
          { after: 'work', condition: 'always' },
        )
        .submit();
      await deaf.reachedBy(1);

      await handle.cancel();
      await handle.wait();

      expect(await handle.result('cleanUp')).toBe('cleaned up');
    });
  });
});
