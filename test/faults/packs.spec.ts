import { setTimeout as sleep } from 'node:timers/promises';
import { currentJob } from 'nestjs-flexiq';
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
    return messages.map(({ length }) => length);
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
    const held = (item) => (item === 1 ? until(() => fleet.journal.read({ event: 'gate' }).length > 0) : undefined);
    const { queue, messages } = await startPair(fleet, {}, { held });
    await ending(await queue.enqueue('held', [0]));

    const [slow, ...others] = await Promise.all([1, 2, 3].map((item) => queue.enqueue('held', [item])));
    await Promise.all(others.map(ending));
    expect(messages.at(-1)).toHaveLength(3);
    expect((await slow.status()).state).toBe('running');
    fleet.openGate();
    expect((await ending(slow)).state).toBe('completed');
  });

  scenario('give each of their jobs the whole of its timeout', async (fleet) => {
    const { queue, messages } = await startPair(fleet, {});
    await expectExactRun(await fanOutOf(queue, 'doubleSlowly', { args: [0] }).submit({ input: 1 }), 1);

    const options = { args: [400], timeoutMs: 1_500, maxRetries: 0 };
    await expectExactRun(await fanOutOf(queue, 'doubleSlowly', options).submit({ input: 5 }), 5);
    expect(messages.at(-2)).toMatchObject([{ name: 'each', count: 5 }]);
  });

  scenario('leave a handler its idempotencyKey after it has timed out and been reported on', async (fleet) => {
    const keys: string[] = [];
    async function late(item) {
      // The first attempt asks only once the second has, and some time after its own report was confirmed.
      if (fleet.starts({ task: 'late' }).length === 1) await until(() => keys.length > 0).then(() => sleep(200));
      keys.push(currentJob().idempotencyKey);
      return 2 * item;
    }
    const { queue } = await startPair(fleet, {}, { late });

    await ending(await fanOutOf(queue, 'late', { timeoutMs: 50, backoff: { initialMs: 1 } }).submit({ input: 1 }));
    await until(() => keys.length === 2);
    expect(keys[1]).toBe(keys[0]);
  });
});
