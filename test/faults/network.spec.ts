import { setTimeout as sleep } from 'node:timers/promises';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { CLIENT, LONG_LEASE_MS, slots, STEADY_LEASE_MS, TRACKER, WORKER } from './fleet.js';
import { expectExactRun, scenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

const outlastLease = () => sleep(1.25 * STEADY_LEASE_MS);

const SERVERS = [
  { server: 'broker', url: 'amqpUrl', label: 'RabbitMQ' },
  { server: 'database', url: 'databaseUrl', label: 'PostgreSQL' },
] as const;

describeWith('servers')('something that outlasts the lease', () => {
  for (const { server, url, label } of SERVERS) {
    scenario(`an outage of the ${server} repeats no job, is logged once and is no busy loop`, async (fleet) => {
      fleet.leaseMs = STEADY_LEASE_MS;
      const proxy = await fleet.proxy(fleet[url]);
      const counter = await fleet.proxy(proxy.url);
      const [tracker, { queue }] = await Promise.all([
        fleet.fork({ ...TRACKER, [server]: { url: counter.url } }),
        fleet.start(CLIENT),
        fleet.start({ ...WORKER, [server]: { url: proxy.url } }),
      ]);
      const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 25 });
      await until(async () => (await handle.nodes({ step: 'each', status: 'running' })).length === 1 + 10);

      const [connections, began] = [counter.connections, performance.now()];
      proxy.refuse();
      await outlastLease();
      const triesPerSecond = (counter.connections - connections) / ((performance.now() - began) / 1_000);
      proxy.restore();
      // The jobs are still running when the trackers next judge their leases.
      const clock = async () => Number((await fleet.sql('SELECT now FROM $schema.clock'))[0].now);
      const before = await clock();
      await until(async () => (await clock()) > before + STEADY_LEASE_MS / 2);
      fleet.openGate();

      await expectExactRun(handle, 25);
      expect(fleet.repeats()).toEqual([]);
      expect(triesPerSecond).toBeGreaterThan(0);
      expect(triesPerSecond).toBeLessThan(10);
      expect(tracker.logs()).toEqual([
        expect.stringMatching(`^error: ${label} at .* is unavailable`),
        expect.stringMatching(`^log: ${label} at .* is back`),
      ]);
    });
  }

  scenario('a job, and the backlog behind it, run once', async (fleet) => {
    fleet.leaseMs = STEADY_LEASE_MS;
    const [{ queue }] = await Promise.all([fleet.start(TRACKER), fleet.start({ ...WORKER, ...slots(2) })]);
    // Quick jobs first, which widen the window, so that messages wait in the broker too.
    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 50 }), 50);
    const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 20 });
    await fleet.untilStarted(2, { task: 'doubleAtGate' });
    await outlastLease();
    fleet.openGate();
    await expectExactRun(handle, 20);
    expect(fleet.repeats()).toEqual([]);
  });

  scenario('a time with no tracker, in which reports pile up, repeats no job', async (fleet) => {
    fleet.leaseMs = STEADY_LEASE_MS;
    const [tracker, { queue }] = await Promise.all([fleet.start(TRACKER), fleet.start(WORKER)]);
    const long = await fanOutOf(queue, 'doubleAtGate').submit({ input: 3 });
    await fleet.untilStarted(3, { task: 'doubleAtGate' });
    const quick = await fanOutOf(queue, 'doubleSlowly', { args: [200] }).submit({ input: 30 });
    await fleet.untilStarted(1, { task: 'doubleSlowly' });
    await tracker.close();
    await outlastLease();

    await Promise.all([fleet.start(TRACKER), fleet.start(TRACKER)]);
    await expectExactRun(quick, 30);
    fleet.openGate();
    await expectExactRun(long, 3);
    expect(fleet.repeats()).toEqual([]);
  });
});

describeWith('servers')('a connection that goes silent without closing', () => {
  for (const { server, url, label } of SERVERS) {
    scenario(`to the ${server} is noticed and replaced`, async (fleet) => {
      const proxy = await fleet.proxy(fleet[url]);
      const impatient = { broker: { url: `${proxy.url}?heartbeat=2` }, database: { url: proxy.url } };
      const [replica, { queue }] = await Promise.all([
        fleet.fork({ [server]: impatient[server] }),
        fleet.start(CLIENT),
      ]);
      const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 40 });
      await fleet.untilStarted(10, { task: 'doubleAtGate' });

      proxy.silence();
      fleet.openGate();
      await expectExactRun(handle, 40);
      await until(() => replica.logs().some((line) => line.startsWith(`log: ${label}`) && line.includes('is back')));
      expect(replica.isAlive()).toBe(true);
    });
  }
});

describeWith('servers')('a connection that is cut during a commit', () => {
  scenario('leaves submit() with one run', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const proxy = await fleet.proxy(fleet.databaseUrl);
    await fleet.start();
    const { queue } = await fleet.start({ ...CLIENT, database: { url: proxy.url } });

    const [, handle] = await Promise.all([proxy.cutAfter('COMMIT'), fanOutOf(queue, 'double').submit({ input: 10 })]);
    await expectExactRun(handle, 10);
    expect(await queue.workflows.list()).toMatchObject([{ runId: handle.runId }]);
    expect(fleet.repeats()).toEqual([]);
  });

  scenario('loses no job of a submit() that also dispatched', async (fleet) => {
    const proxy = await fleet.proxy(fleet.databaseUrl);
    const watcher = await fleet.proxy(proxy.url);
    const { queue } = await fleet.start({ database: { url: watcher.url } });
    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 1 }), 1);

    const cut = watcher.seen('"name":"doubleSlowly"').then(() => proxy.cutAfter('COMMIT'));
    const [, handle] = await Promise.all([cut, fanOutOf(queue, 'doubleSlowly', { args: [0] }).submit({ input: 10 })]);
    await expectExactRun(handle, 10);
    expect(await queue.workflows.list({ name: 'doubleSlowly' })).toHaveLength(1);
  });

  scenario('makes a tracker count nothing twice, at any step of a run', async (fleet) => {
    const proxy = await fleet.proxy(fleet.databaseUrl);
    const watcher = await fleet.proxy(proxy.url);
    const [tracker, { queue }] = await Promise.all([
      fleet.fork({ ...TRACKER, database: { url: watcher.url } }),
      fleet.start(WORKER),
    ]);
    async function cutCommits() {
      // The expansion, some of the children, the last of them, and the end of the run.
      for (const text of ['"width":60', '"width":60', '"completed":60', '"state":"completed"']) {
        await watcher.seen(text);
        await proxy.cutAfter('COMMIT');
      }
    }
    const cuts = cutCommits();
    await expectExactRun(await fanOutOf(queue, 'doubleSlowly', { args: [20] }).submit({ input: 60 }), 60);
    await cuts;
    expect(tracker.isAlive()).toBe(true);
  });
});
