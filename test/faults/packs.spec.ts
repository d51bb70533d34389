import pg from 'pg';
import { jobsMessages, reportMessages } from '../../src/broker/messages.js';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { LONG_LEASE_MS, slots, TRACKER } from './fleet.js';
import { startRelay } from './relay.js';
import { ending, expectExactRun, scenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

const QUICK_MS = 0.001;
const SLOW_MS = 100;
const SLOTS = 4;
/** The end of a method frame's length, and its class and method. */
const BASIC_ACK = Buffer.from([0, 13, 0, 60, 0, 80]);

const untilGateOpens = (fleet) => until(() => fleet.journal.read({ event: 'gate' }).length > 0);

/** A tracker and a worker, where each task seems to the tracker to take `msByTask`, however loaded the machine is. */
async function startPair(fleet, msByTask, tasks = {}) {
  fleet.leaseMs = LONG_LEASE_MS;
  const relay = await startRelay(fleet);
  const messages: any[][] = [];
  relay.onJobs = (body) => {
    const orders = jobsMessages.read(body)!.map((order) => ({ ...order, budgetMs: LONG_LEASE_MS }));
    messages.push(orders);
    relay.toWorker(0, jobsMessages.write(orders));
  };
  relay.onOutcomes = (body) => {
    const { packs } = reportMessages.read(body)!;
    for (const pack of packs!) pack.elapsedMs = (msByTask[pack.task] ?? QUICK_MS) * pack.outcomes.length;
    relay.toTrackers(reportMessages.write({ packs }));
  };
  const { queue } = await fleet.start(TRACKER);
  await relay.addWorker(slots(SLOTS), tasks);

  /** Enqueues jobs in one transaction, and resolves to how many packs each of their messages held. */
  async function sizesOfMessages(task, count) {
    messages.length = 0;
    const items = Array.from({ length: count }, (_, item) => item);
    const handles = await Promise.all(items.map((item) => queue.enqueue(task, [item, 0])));
    const runs = await Promise.all(handles.map(ending));
    expect(runs.map(({ result }) => result)).toEqual(items.map((item) => 2 * item));
    // On a loaded machine, some may have gone back and been sent again.
    return messages.filter(([{ sentAt }]) => sentAt === messages[0][0].sentAt).map(({ length }) => length);
  }
  return { queue, messages, sizesOfMessages };
}

describeWith('servers')('packs', () => {
  scenario('of a quick task share messages, no more to each than a worker has slots', async (fleet) => {
    const { sizesOfMessages } = await startPair(fleet, {});
    await sizesOfMessages('double', 1);

    // More messages than the worker may leave unacknowledged.
    for (let round = 0; round < SLOTS; round++) expect(await sizesOfMessages('double', 10)).toEqual([4, 4, 2]);
    expect(fleet.repeats()).toEqual([]);
  });

  scenario('travel alone if their task is unknown or slow, or their queue has slow work', async (fleet) => {
    const { sizesOfMessages } = await startPair(fleet, { doubleSlowly: SLOW_MS });
    await sizesOfMessages('double', 1);

    expect(await sizesOfMessages('doubleSlowly', 3)).toEqual([1, 1, 1]);
    expect(await sizesOfMessages('doubleSlowly', 3)).toEqual([1, 1, 1]);
    expect(await sizesOfMessages('double', 3)).toEqual([1, 1, 1]);
  });

  scenario('that share a message do not wait for one that turns out slow', async (fleet) => {
    const held = (item) => (item === 1 ? untilGateOpens(fleet) : undefined);
    const { queue, messages } = await startPair(fleet, {}, { held });
    await ending(await queue.enqueue('held', [0]));

    const [slow, ...others] = await Promise.all([1, 2, 3].map((item) => queue.enqueue('held', [item])));
    await Promise.all(others.map(ending));
    expect(messages[1]).toHaveLength(3);
    expect((await slow.status()).state).toBe('running');
    fleet.openGate();
    expect((await ending(slow)).state).toBe('completed');
  });

  scenario('that share a message go back when one of them blocks the event loop', async (fleet) => {
    const { queue, messages } = await startPair(fleet, {});
    await ending(await queue.enqueue('block', [0]));
    messages.length = 0;

    await Promise.all([100, 0, 0].map(async (ms) => ending(await queue.enqueue('block', [ms]))));
    const [first, ...later] = messages.map((orders) => orders.map(({ runId }) => runId));
    expect(new Set(later.flat())).toEqual(new Set(first.slice(1)));
    expect([first.length, fleet.repeats()]).toEqual([3, []]);
  });

  scenario('have their message acknowledged while one runs under a lease and another has gone back', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const [relay, proxy] = await Promise.all([startRelay(fleet), fleet.proxy(fleet.amqpUrl)]);
    const orders: any[] = [];
    relay.onJobs = (body) => orders.push(...jobsMessages.read(body)!);
    const { queue } = await fleet.start(TRACKER);
    await relay.addWorker({ ...slots(1), broker: { url: proxy.url } });
    // With its speed unknown, a queue has one pack in flight for each slot, so the second is made up.
    const handle = await queue.enqueue('doubleAtGate', [1]);
    await until(() => orders.length === 1);

    let acknowledged = false;
    void proxy.seen(BASIC_ACK).then(() => (acknowledged = true));
    relay.toWorker(0, jobsMessages.write([orders[0], { ...orders[0], id: -1 }]));
    await until(() => acknowledged, { timeoutMs: 30_000 });
    expect(fleet.starts()).toHaveLength(1);
    fleet.openGate();
    expect((await ending(handle)).result).toBe(2);
  });

  scenario('give each of their jobs the whole of its timeout', async (fleet) => {
    const { queue, messages } = await startPair(fleet, {});
    await expectExactRun(await fanOutOf(queue, 'doubleSlowly', { args: [0] }).submit({ input: 1 }), 1);

    const options = { args: [400], timeoutMs: 1_500, maxRetries: 0 };
    await expectExactRun(await fanOutOf(queue, 'doubleSlowly', options).submit({ input: 5 }), 5);
    expect(messages.at(-2)).toMatchObject([{ name: 'each', count: 5 }]);
  });
});

describeWith('servers')('a small report', () => {
  scenario('does not hold up all dispatch while it opens child runs', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const { queue } = await fleet.start(
      {},
      { list: (width) => untilGateOpens(fleet).then(() => Array(width).fill(1)) },
    );
    const workflow = queue.workflows.define('inner').step('double', 'double');
    const handle = await fanOutOf(queue, 'outer', { task: undefined, workflow }).submit({ input: 2 });
    await fleet.untilStarted(1);

    const blocker = new pg.Client(fleet.databaseUrl);
    await blocker.connect();
    fleet.defer(() => blocker.end());
    await blocker.query(`BEGIN; LOCK ${fleet.namespace}.payloads`);
    fleet.openGate();
    const ofWaiter =
      "SELECT locktype FROM pg_locks WHERE pid = (SELECT pid FROM pg_locks WHERE relation = '$schema.payloads'::regclass AND NOT granted)";
    let locks;
    await until(async () => (locks = await fleet.sql(ofWaiter)).length > 0);
    expect(locks).not.toContainEqual({ locktype: 'advisory' });
    await blocker.query('ROLLBACK');
    expect((await ending(handle)).result).toEqual([2, 2]);
  });
});
