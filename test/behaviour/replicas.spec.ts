import { setTimeout as sleep } from 'node:timers/promises';
import { currentJob } from 'nestjs-flexiq';
import {
  aborted,
  busiestPeriod,
  echo,
  eventually,
  fail,
  finish,
  Gate,
  NO_BACKOFF,
  nodeOf,
  Overlap,
  range,
  resultOf,
  sorted,
} from './probes.js';
import { describeOnServers } from './set-ups.js';

// The shared app only submits and reads, and has no tasks.
describeOnServers('replicas', { worker: false, tracker: false }, (app) => {
  const { define, unique } = app;
  const trackers = (count) => Promise.all(range(count).map(() => app.replica({ worker: false })));
  const worker = (tasks, queues?) => app.replica({ tracker: false, worker: { queues } }, tasks);

  it('keep to one cap between them, and use all of it', async () => {
    const [name, overlap, gate] = [unique('capped'), new Overlap(), new Gate()];
    await trackers(2);
    await Promise.all(
      range(3).map(() => worker({ [name]: overlap.around(gate.pass) }, { default: { concurrency: 3 } })),
    );
    const handle = await define()
      .fanOut('each', { task: name, concurrency: 5 })
      .submit({ input: range(150) });

    await gate.reachedBy(5);
    gate.open();

    expect((await handle.wait()).result).toEqual(range(150));
    expect(overlap.peak).toBe(5);
  });

  it('keep to the strictest rate limit between them, with no burst after a stall', async () => {
    const [name, stall, starts] = [unique('limited'), new Gate(), [] as number[]];
    const tasks = { [name]: () => stall.pass(starts.push(Date.now())) };
    await trackers(2);
    for (const rateLimit of [{ max: 5, perMs: 200 }, { max: 50, perMs: 200 }, undefined]) {
      await worker(tasks, { limited: { concurrency: 1, rateLimit } });
    }
    const handle = await define()
      .fanOut('each', { task: name, queue: 'limited' })
      .submit({ input: range(20) });

    await stall.reachedBy(3);
    await sleep(600);
    stall.open();
    await handle.wait();

    expect(starts).toHaveLength(20);
    expect(busiestPeriod(starts, 200)).toBeLessThanOrEqual(5);
  });

  it('drop a rate limit with the last worker that set it', async () => {
    const name = unique('limited');
    await trackers(1);
    const strict = await worker({ [name]: echo }, { hourly: { rateLimit: { max: 2, perMs: 3_600_000 } } });
    const handle = await define()
      .fanOut('each', { task: name, queue: 'hourly' })
      .submit({ input: range(10) });
    await eventually(async () => (await handle.status()).progress.completed, 2);
    await worker({ [name]: echo }, { hourly: {} });
    expect((await handle.status()).progress.completed).toBe(2);

    await strict.close();

    expect((await handle.wait()).result).toEqual(range(10));
  });

  it.each(['cancel', 'failure'])("abort each other's handlers on a %s, before the clean-up", async (cause) => {
    const [name, cleanUp, gate, trigger] = [unique('work'), unique('cleanUp'), new Gate(), new Gate()];
    const events: string[] = [];
    const work = async (item) => {
      void gate.pass();
      if (item === 0) await trigger.passOrAbort().then(() => fail());
      events.push(await aborted());
    };
    const tasks = { [name]: work, [cleanUp]: () => events.push('cleaned up') };
    await trackers(1);
    await Promise.all(range(3).map(() => worker(tasks, { default: { concurrency: 1 } })));
    const handle = await define()
      .fanOut('each', { task: name, concurrency: 3 })
      .step('cleanUp', cleanUp, { after: 'each', condition: 'always' })
      .submit({ input: range(100) });
    await gate.reachedBy(3);

    if (cause === 'cancel') await handle.cancel();
    else trigger.open();

    expect((await handle.wait()).state).toBe(cause === 'cancel' ? 'cancelled' : 'failed');
    expect(events).toEqual(['cancelled', 'cancelled', 'cleaned up']);
  });

  it("follow a task's own options when the submitter does not have it, and came before any worker", async () => {
    const [each, collect] = [unique('each'), unique('collect')];
    const workflow = define()
      .fanOut('each', { task: each, maxRetries: 1, ...NO_BACKOFF })
      .fanIn('collect', { after: 'each', task: collect });
    const early = await workflow.submit({ input: [1], queue: 'unserved' });
    await trackers(1);
    await worker({ [each]: [echo, { queue: 'images' }] }, { images: {} });
    const broken = () => Promise.reject(new Error(`attempt ${currentJob().attempt}`));
    await worker({ [collect]: [broken, { queue: 'reports', maxRetries: 2 }] }, { reports: {} });

    for (const handle of [early, await workflow.submit({ input: [1] })]) {
      expect((await handle.wait()).error).toMatchObject({ nodeName: 'collect', message: 'attempt 3' });
      expect((await handle.nodes()).map(({ queue }) => queue)).toEqual(['images', 'images', 'reports']);
    }
  });

  it('serve only the queues that they list', async () => {
    const name = unique('elsewhere');
    await app.replica({ worker: { queues: { listed: {} } } }, { [name]: [echo, { queue: 'unlisted' }] });

    const waiting = await app.queue.enqueue(name);

    expect(await resultOf(app.queue.enqueue(name, [1], { queue: 'listed' }))).toBe(1);
    await eventually(
      async () => (await nodeOf(waiting, name)).waitingReason,
      'No live worker serves the queue "unlisted".',
    );
  });

  it('share one run for one key', async () => {
    const [name, calls] = [unique('once'), [] as number[]];
    const replicas = await Promise.all(range(3).map(() => app.replica({}, { [name]: (key) => calls.push(key) })));

    // Each in an order of its own, so that their transactions meet the keys crosswise.
    const orders = [range(30), range(30).toReversed(), range(30).map((key) => (key * 7) % 30)];
    const runs = await Promise.all(
      replicas.flatMap(({ queue }, at) =>
        orders[at]!.map((key) => finish(queue.enqueue(name, [key], { idempotencyKey: key }))),
      ),
    );

    expect(new Set(runs.map(({ run }) => run.runId)).size).toBe(30);
    expect(sorted(calls)).toEqual(range(30));
  });

  it('that have all gone leave a true backlog view and a reason, for a scaler to bring them back', async () => {
    const [name, gate] = [unique('scaled'), new Gate()];
    const queues = { scaled: { concurrency: 2 } };
    const reasons: string[] = [];
    const hold = () => gate.passOrAbort().finally(() => reasons.push(currentJob().signal.reason.code));
    const only = await app.replica({ worker: { queues, shutdownGraceMs: 0 } }, { [name]: [hold, { queue: 'scaled' }] });
    const workflow = define().fanOut('each', { task: name, maxRetries: 0 });
    const first = await workflow.submit({ input: range(20) });
    await eventually(() => app.backlog('scaled'), { waiting: 18, running: 2 });

    await only.close();
    const second = await workflow.submit({ input: range(5) });

    expect(reasons).toEqual(['shutdown', 'shutdown']);
    expect(await app.backlog('scaled')).toEqual({ waiting: 25, running: 0 });
    expect(await nodeOf(second, 'each[0]')).toMatchObject({
      waitingReason: 'No live worker serves the queue "scaled".',
    });
    await app.replica({ worker: { queues } }, { [name]: [echo, { queue: 'scaled' }] });
    expect([(await first.wait()).result, (await second.wait()).result]).toEqual([range(20), range(5)]);
    expect(await app.backlog('scaled')).toEqual({ waiting: 0, running: 0 });
  });
});
