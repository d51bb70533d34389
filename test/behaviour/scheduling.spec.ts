import { setTimeout as sleep } from 'node:timers/promises';
import { currentJob, RetryAfterError } from 'nestjs-flexiq';
import { until } from '../support/until.js';
import { busiestPeriod, echo, eventually, Gate, NO_BACKOFF, nodeOf, Overlap, range, resultOf } from './probes.js';
import { describeEverywhere } from './set-ups.js';

const RATE = { max: 4, perMs: 200 };
/** A generous bound on the jobs that have left the backlog for one slot, and so cannot be overtaken. */
const ON_THEIR_WAY = 10;
const queues = { default: {}, single: { concurrency: 1 }, limited: { concurrency: 2, rateLimit: RATE } };

describeEverywhere('scheduling', { worker: { queues } }, (app) => {
  const { task, define } = app;
  const fanOut = (handler, options) => define().fanOut('each', { task: task(handler), ...options });

  /** Submits while nothing is consumed, so that all of it is waiting when the worker starts. */
  async function queuedUp(...submits: (() => Promise<any>)[]) {
    await app.queue.stop();
    const handles: any[] = [];
    for (const submit of submits) handles.push(await submit());
    await app.queue.runWorker();
    return Promise.all(handles.map((handle) => handle.wait()));
  }

  describe('under a cap', () => {
    it('uses all of it and no more, for each run apart', async () => {
      const overlaps = [new Overlap(), new Overlap()];
      const gate = new Gate();
      const workflow = fanOut((run) => overlaps[run]!.around(gate.pass)(run), { concurrency: 3 });
      const handles = await Promise.all([0, 1].map((run) => workflow.submit({ input: Array(40).fill(run) })));

      await gate.reachedBy(6);
      gate.open();
      await Promise.all(handles.map((handle) => handle.wait()));

      expect(overlaps.map(({ peak }) => peak)).toEqual([3, 3]);
    });

    it('of one runs children in order', async () => {
      const order: number[] = [];

      await resultOf(fanOut((item) => order.push(item), { concurrency: 1 }).submit({ input: range(300) }));

      expect(order).toEqual(range(300));
    });

    it('goes on around a straggler, and around a child that waits to run again', async () => {
      const straggler = new Gate();
      const work = (item) => {
        if (item === 50) throw new RetryAfterError(3_600_000);
        return item === 60 ? straggler.pass() : item;
      };

      const handle = await fanOut(work, { concurrency: 2 }).submit({ input: range(200) });

      await eventually(async () => (await handle.status()).progress, { total: 201, completed: 198, failed: 0 });
    });

    it('lets other runs past its waiting children, even those of a lower priority', async () => {
      const gate = new Gate();
      await fanOut(gate.passOrAbort, { concurrency: 1, priority: 5 }).submit({ input: range(50_000) });
      await gate.reachedBy(1);

      expect(await resultOf(fanOut(echo, {}).submit({ input: range(100) }))).toEqual(range(100));
      expect(gate.arrived).toEqual([0]);
    });
  });

  describe('under a rate limit', () => {
    it('counts the starts of all runs, retries included', async () => {
      const starts: number[] = [];
      const flaky = (item) => {
        starts.push(Date.now());
        if (item === 0 && currentJob().attempt < 3) throw new Error('again');
      };
      const workflow = fanOut(flaky, { queue: 'limited', ...NO_BACKOFF });

      await Promise.all(range(2).map(() => resultOf(workflow.submit({ input: range(5) }))));

      expect(starts).toHaveLength(14);
      expect(busiestPeriod(starts, RATE.perMs)).toBeLessThanOrEqual(RATE.max);
    });

    it('does not burst after a stall', async () => {
      const starts: number[] = [];
      const stall = new Gate();
      const handle = await fanOut(() => stall.pass(starts.push(Date.now())), { queue: 'limited' }).submit({
        input: range(12),
      });
      await stall.reachedBy(2);

      await sleep(3 * RATE.perMs);
      stall.open();
      await handle.wait();

      expect(busiestPeriod(starts, RATE.perMs)).toBeLessThanOrEqual(RATE.max);
    });
  });

  describe('by priority', () => {
    it('starts the highest first over the whole range, and equal ones as they came', async () => {
      const order: string[] = [];
      const record = task((label) => order.push(label));
      const priorities = {
        zero: 0,
        lowest: -(2 ** 31),
        high: 1_000,
        'zero too': 0,
        highest: 2 ** 31 - 1,
        higher: 1_001,
      };

      await queuedUp(
        ...Object.entries(priorities).map(
          ([label, priority]) =>
            () =>
              app.queue.enqueue(record, [label], { priority, queue: 'single' }),
        ),
      );

      expect(order).toEqual(['highest', 'higher', 'high', 'zero', 'zero too', 'lowest']);
    });

    it('lets a higher one overtake a backlog, and keep the queue until it is done', async () => {
      const order: string[] = [];
      const workflow = fanOut((label) => sleep(12, order.push(label)), { queue: 'single' });
      await workflow.submit({ input: Array(10_000).fill('low') });
      await until(() => order.length > 0);

      const urgent = await workflow.submit({ input: Array(20).fill('high'), priority: 1 });
      const submittedAt = order.length;
      await urgent.wait();

      expect(order.indexOf('high') - submittedAt).toBeLessThanOrEqual(ON_THEIR_WAY);
      expect(order.lastIndexOf('high') - order.indexOf('high')).toBe(19);
    });
  });

  describe('at equal priority', () => {
    it('lets a small run through a wide one', async () => {
      const order: string[] = [];
      const workflow = fanOut((label) => sleep(12, order.push(label)), { queue: 'single' });
      const wide = await workflow.submit({ input: Array(50_000).fill('wide') });
      await until(() => order.length > 0);

      const small = await workflow.submit({ input: Array(3).fill('small') });
      const submittedAt = order.length;
      await small.wait();

      expect(order.lastIndexOf('small') - submittedAt).toBeLessThanOrEqual(3 * ON_THEIR_WAY);
      expect(await wide.nodes({ limit: 1 })).toMatchObject([{ status: 'running' }]);
    });

    it('gives runs turns', async () => {
      const order: string[] = [];
      const workflow = fanOut((label) => sleep(12, order.push(label)), { queue: 'single' });

      await queuedUp(...['a', 'b', 'c'].map((label) => () => workflow.submit({ input: Array(12).fill(label) })));

      for (const label of 'abc')
        expect(order.slice(0, 18).filter((one) => one === label).length).toBeGreaterThanOrEqual(4);
    });

    it('gives a run of many child runs no more turns than another', async () => {
      const order: string[] = [];
      const record = (label) => sleep(12, order.push(label));
      await define()
        .fanOut('each', { workflow: define().step('only', task(record)), queue: 'single' })
        .submit({ input: Array(300).fill('wide') });
      await until(() => order.length > 0);

      const small = await fanOut(record, { queue: 'single' }).submit({ input: Array(3).fill('small') });
      const submittedAt = order.length;
      await small.wait();

      expect(order.lastIndexOf('small') - submittedAt).toBeLessThanOrEqual(3 * ON_THEIR_WAY);
    });

    it('does not put a narrower run of child runs behind all those of a wide one', async () => {
      const order: string[] = [];
      const record = task((label) => sleep(12, order.push(label)));
      const workflow = define().fanOut('each', { workflow: define().step('only', record), queue: 'single' });
      const wide = await workflow.submit({ input: Array(600).fill('wide') });
      await until(() => order.length > 0);

      const narrow = await workflow.submit({ input: Array(9).fill('narrow') });
      const submittedAt = order.length;
      await narrow.wait();
      await wide.cancel();

      expect(order.lastIndexOf('narrow') - submittedAt).toBeLessThanOrEqual(9 * ON_THEIR_WAY);
    });
  });

  it('runs slow children side by side among many quick ones, and holds none of those back', async () => {
    const gate = new Gate();
    const workflow = fanOut((item) => (item === 'slow' ? gate.pass() : item), {});
    await resultOf(workflow.submit({ input: range(2_000) }));

    const handle = await workflow.submit({
      input: range(2_000).map((item) => (item >= 10 && item < 14 ? 'slow' : item)),
    });

    await gate.reachedBy(4);
    await eventually(async () => (await handle.status()).progress, { total: 2_001, completed: 1_996, failed: 0 });
  });

  it('keeps a full queue from holding up another', async () => {
    const gate = new Gate();
    const blocked = await fanOut(gate.pass, { queue: 'single' }).submit({ input: range(100) });
    await gate.reachedBy(1);

    expect(await resultOf(app.queue.enqueue(task(echo), ['free']))).toBe('free');
    expect(gate.arrived).toEqual([0]);
    expect(await nodeOf(blocked, 'each[1]')).toMatchObject({ status: 'pending', attempts: 0 });
  });
});
