import { currentJob } from 'nestjs-flexiq';
import {
  aborted,
  allArguments,
  drain,
  eventually,
  echo,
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
} from './probes.js';
import { describeEverywhere } from './set-ups.js';

describeEverywhere('a fan-out', {}, (app) => {
  const { task, define } = app;
  const fanOut = (handler, options) => define().fanOut('each', { task: task(handler), ...options });

  describe('with batchSize', () => {
    it('gives each child a slice, and the fan-in the results flat', async () => {
      const label = (items, suffix) => items.map((item) => [`${currentJob().index}:${item}${suffix}`]);

      const { handle, run } = await finish(
        fanOut(label, { batchSize: 2, args: ['!'] })
          .fanIn('collect', { after: 'each', task: task(echo) })
          .submit({ input: ['a', 'b', 'c', 'd', 'e'] }),
      );

      expect(run.result).toEqual([['0:a!'], ['0:b!'], ['1:c!'], ['1:d!'], ['2:e!']]);
      expect(run.progress).toEqual({ total: 5, completed: 5, failed: 0 });
      expect(await nodeOf(handle, 'each')).toMatchObject({ fanOutCount: 3 });
      expect(await handle.args('each[2]')).toEqual([['e'], '!']);
      expect(await handle.result('each[1]')).toEqual([['1:c!'], ['1:d!']]);
    });

    it.each([
      [0, 3, 0],
      [1, 1, 1],
      [2, 100, 1],
      [6, 3, 2],
      [25_000, 7, 3_572],
      [25_000, 20_000, 2],
    ])('cuts %i items by %i into %i children', async (count, batchSize, fanOutCount) => {
      const { handle, run } = await finish(
        fanOut((items) => [...items], { batchSize }).submit({ input: range(count) }),
      );

      expect(run.result).toEqual(range(count));
      expect(await handle.nodes({ limit: 1 })).toMatchObject([{ fanOutCount }]);
    });

    it('has undefined for each item of a child that returns nothing', async () => {
      const workflow = fanOut((items) => (items[0] === 0 ? undefined : items), { batchSize: 2 });

      expect(await resultOf(workflow.submit({ input: range(3) }))).toStrictEqual([undefined, undefined, 2]);
    });

    it('goes by the size of the batch that it gave, whatever the handler does to that', async () => {
      const workflow = fanOut((items) => items.splice(0), { batchSize: 2 });

      expect(await resultOf(workflow.submit({ input: range(3) }))).toEqual(range(3));
    });

    it.each([
      ['1 result', [1]],
      ['3 results', [1, 2, 3]],
      ['a number', 2],
      ['null', null],
    ])('fails a child of two items that returns %s, with no retry', async (what, result) => {
      const { handle, run } = await finish(fanOut(() => result, { batchSize: 2 }).submit({ input: range(2) }));

      expect(run.error!.message).toContain(`a batch of 2 items and returned ${what}.`);
      expect(await nodeOf(handle, 'each[0]')).toMatchObject({ status: 'failed', attempts: 1 });
    });

    it('counts children against its concurrency', async () => {
      const [overlap, gate] = [new Overlap(), new Gate()];
      const handle = await fanOut(overlap.around(gate.pass), { batchSize: 5, concurrency: 2 }).submit({
        input: range(40),
      });

      await gate.reachedBy(2);
      gate.open();

      expect((await handle.wait()).result).toEqual(range(40));
      expect(overlap.peak).toBe(2);
    });
  });

  describe('with toleratedFailures', () => {
    const failFirst = (count) => (item) => (item < count ? fail(`bad ${item}`) : item);

    it('completes within it, with a settled result for each item', async () => {
      const { handle, run } = await finish(
        fanOut(failFirst(1), { toleratedFailures: 1 })
          .fanIn('collect', { after: 'each', task: task(echo) })
          .submit({ input: range(3) }),
      );

      const reason = { name: 'NonRetryableError', message: 'bad 0', stack: expect.any(String), nodeName: 'each[0]' };
      expect(run).toMatchObject({
        state: 'completed',
        error: undefined,
        progress: { total: 5, completed: 4, failed: 1 },
      });
      expect(run.result).toEqual([{ status: 'rejected', reason }, fulfilled(1), fulfilled(2)]);
      expect(await nodeOf(handle, 'each')).toMatchObject({ status: 'completed', error: undefined, progress: 1 });
      expect(await handle.result('each[1]')).toBe(1);
    });

    it.each([
      [0, 10, 0],
      [3, 10, 3],
      ['5%', 19, 0],
      ['5%', 59, 2],
      ['29%', 100, 29],
      ['0.7%', 1_000, 7],
    ])('of %s among %i items takes %i and no more', async (toleratedFailures, count, allowed) => {
      const withFailures = (failures) =>
        fanOut(failFirst(failures), { toleratedFailures }).submit({ input: range(count) });

      expect(await resultOf(withFailures(allowed))).toEqual(
        range(count).map((item) => (item < allowed ? rejected({ message: `bad ${item}` }) : fulfilled(item))),
      );
      expect((await finish(withFailures(allowed + 1))).run.state).toBe('failed');
    });

    it('of 100% completes when everything fails, and when there is nothing', async () => {
      const workflow = fanOut(() => fail(), { toleratedFailures: '100%' });

      expect(await resultOf(workflow.submit({ input: range(50) }))).toEqual(
        Array(50).fill(rejected({ message: 'boom' })),
      );
      expect(await resultOf(workflow.submit({ input: [] }))).toEqual([]);
    });

    it('fails at the first failure past it, and cancels the rest', async () => {
      const work = (item) => (item < 3 ? fail() : aborted().then(fail));

      const { handle, run } = await finish(
        fanOut(work, { toleratedFailures: 2, concurrency: 1 }).submit({ input: range(5) }),
      );

      expect(run.error).toMatchObject({ nodeName: 'each[2]', message: expect.stringMatching(/^boom.*tolerate/) });
      await eventually(
        async () => (await handle.nodes({ offset: 1 })).map(({ status }) => status),
        ['failed', 'failed', 'failed', 'cancelled', 'cancelled'],
      );
    });

    it('counts the items of a failed batch', async () => {
      const tolerating = (toleratedFailures) =>
        fanOut((items) => (items.includes(3) ? fail() : items), { batchSize: 3, toleratedFailures }).submit({
          input: range(5),
        });

      const lost = rejected({ nodeName: 'each[1]' });
      expect(await resultOf(tolerating(2))).toEqual([fulfilled(0), fulfilled(1), fulfilled(2), lost, lost]);
      expect((await finish(tolerating(1))).run.state).toBe('failed');
    });
  });

  describe('with a streaming fan-in', () => {
    const streamed = (workflow, handler, options = {}) =>
      workflow.fanIn('collect', { after: 'each', task: task(handler), stream: true, ...options });

    it.each([0, 1, 12_000])('hands over %i results in order', async (count) => {
      expect(await resultOf(streamed(fanOut(echo, {}), drain).submit({ input: range(count) }))).toEqual(range(count));
    });

    it('gives an AsyncIterable and then the fixed arguments, with settled and flattened results', async () => {
      const workflow = fanOut((items) => (items[0] ? fail() : items), { batchSize: 2, toleratedFailures: 1 });
      const inspect = async (results, ...rest) => [Array.isArray(results), await drain(results), ...rest];

      expect(await resultOf(streamed(workflow, inspect, { args: ['x'] }).submit({ input: range(3) }))).toEqual([
        false,
        [fulfilled(0), fulfilled(1), rejected({ message: 'boom' })],
        'x',
      ]);
    });

    it('starts from the first result on each attempt, after one that left early', async () => {
      const flaky = async (results) => {
        if (currentJob().attempt > 1) return drain(results);
        for await (const result of results) throw new Error(`left at ${result}`);
      };

      expect(await resultOf(streamed(fanOut(echo, {}), flaky, NO_BACKOFF).submit({ input: range(4) }))).toEqual(
        range(4),
      );
    });

    it('stops reading once the job is aborted', async () => {
      const [first, end] = [new Gate(), new Gate()];
      const read = async (results) => {
        void first.pass();
        await aborted();
        await end.pass(await drain(results).catch(({ code }) => code));
      };
      const handle = await streamed(fanOut(echo, {}), read).submit({ input: range(3) });
      await first.reachedBy(1);

      await handle.cancel();

      await eventually(() => end.arrived, ['cancelled']);
    });

    it('reads the results of child runs', async () => {
      const workflow = define().fanOut('each', { workflow: define().step('only', task(allArguments)) });

      expect(await resultOf(streamed(workflow, drain).submit({ input: range(3) }))).toEqual([[0], [1], [2]]);
    });
  });
});
