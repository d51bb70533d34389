import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { CLIENT, LONG_LEASE_MS, TRACKER, WORKER } from './fleet.js';
import { expectExactRun, scenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

describeWith('servers')("an operator's slip", () => {
  scenario('a purge of the waiting jobs loses none', async (fleet) => {
    const [proxy, channel] = await Promise.all([fleet.proxy(fleet.amqpUrl), fleet.channel()]);
    const [{ queue }] = await Promise.all([
      fleet.start(TRACKER),
      fleet.start({ ...WORKER, leaseMs: LONG_LEASE_MS, broker: { url: proxy.url } }),
    ]);
    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 1 }), 1);
    proxy.refuse();
    const handle = await fanOutOf(queue, 'double').submit({ input: 50 });
    await until(async () => (await channel.purgeQueue(`${fleet.namespace}.jobs.default`)).messageCount > 0);
    proxy.restore();
    await expectExactRun(handle, 50);
  });

  scenario('a purge of the waiting reports loses no job', async (fleet) => {
    const [tracker, { queue }, channel] = await Promise.all([
      fleet.start(TRACKER),
      fleet.start(WORKER),
      fleet.channel(),
    ]);
    const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 5 });
    await fleet.untilStarted(5, { task: 'doubleAtGate' });
    await tracker.close();
    fleet.openGate();
    await queue.stop();
    await channel.purgeQueue(`${fleet.namespace}.reports`);

    await fleet.start();
    await expectExactRun(handle, 5);
    expect(new Set(fleet.repeats()).size).toBeGreaterThanOrEqual(5);
  });

  for (const [what, remove] of Object.entries({
    'queue of jobs': (channel, namespace) => channel.deleteQueue(`${namespace}.jobs.default`),
    'queue of reports': (channel, namespace) => channel.deleteQueue(`${namespace}.reports`),
    'exchange, which closes the publishing channel alone,': (channel, namespace) =>
      channel.deleteExchange(`${namespace}.jobs`),
  })) {
    scenario(`a deleted ${what} comes back, and the run ends right`, async (fleet) => {
      const [{ queue }, channel] = await Promise.all([fleet.start(TRACKER), fleet.channel(), fleet.start(WORKER)]);
      const handle = await fanOutOf(queue, 'doubleSlowly', { args: [10] }).submit({ input: 1_000 });
      await fleet.untilStarted(100, { task: 'doubleSlowly' });
      await remove(channel, fleet.namespace);
      await expectExactRun(handle, 1_000);
    });
  }

  scenario('one queue that cannot be declared does not stop the recovery of the others', async (fleet) => {
    fleet.addNamespace(fleet.namespace, ['taken']);
    await (await fleet.channel()).assertQueue(`${fleet.namespace}.jobs.taken`);
    const [victim, { queue }] = await Promise.all([fleet.fork(WORKER), fleet.start(CLIENT)]);
    await fleet.start({ worker: { queues: { taken: {} } } });
    await queue.enqueue('double', [1], { queue: 'taken' });
    const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 3 });
    await fleet.untilStarted(3, { task: 'doubleAtGate' });

    await victim.kill();
    fleet.openGate();
    await fleet.start(WORKER);
    await expectExactRun(handle, 3);
  });
});
