import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { CLIENT, LONG_LEASE_MS, slots, TRACKER, WORKER } from './fleet.js';
import { ending, expectExactRun, scenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

describeWith('servers')('a cancellation whose broadcast is lost', () => {
  /** Two children are running, and end only if they are aborted. The clean-up waits for them. */
  async function startRun(fleet, queue) {
    const handle = await fanOutOf(queue, 'doubleAtGate', { timeoutMs: 0 })
      .step('cleanUp', 'cleanUp', { after: 'each', condition: 'always' })
      .submit({ input: 20 });
    await fleet.untilStarted(2, { task: 'doubleAtGate' });
    return handle;
  }

  async function expectCancelled(fleet, handle) {
    expect((await ending(handle)).state).toBe('cancelled');
    expect(await handle.result('cleanUp')).toBe('clean');
    expect(fleet.journal.read({ event: 'abort', code: 'cancelled' })).toHaveLength(2);
    expect(fleet.starts({ task: 'doubleAtGate' })).toHaveLength(2);
  }

  scenario('reaches a worker that was cut off when it was sent', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const proxy = await fleet.proxy(fleet.amqpUrl);
    const [{ queue }] = await Promise.all([
      fleet.start(TRACKER),
      fleet.start({ ...WORKER, ...slots(2), broker: { url: proxy.url } }),
    ]);
    const handle = await startRun(fleet, queue);
    proxy.refuse();
    await handle.cancel();
    await until(async () => (await fleet.sql('SELECT FROM $schema.outbox')).length === 0);
    proxy.restore();
    await expectCancelled(fleet, handle);
  });

  scenario('is sent by a tracker when the process that cancelled has no broker', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const proxy = await fleet.proxy(fleet.amqpUrl);
    proxy.refuse();
    const [{ queue }] = await Promise.all([
      fleet.start({ ...CLIENT, broker: { url: proxy.url } }),
      fleet.start(slots(2)),
    ]);
    const handle = await startRun(fleet, queue);
    await handle.cancel();
    await expectCancelled(fleet, handle);
  });

  scenario('reaches a worker that had no binding when it was sent', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const [{ queue }, channel] = await Promise.all([fleet.start(slots(2)), fleet.channel()]);
    const handle = await startRun(fleet, queue);
    await channel.deleteExchange(`${fleet.namespace}.control`);
    await channel.assertExchange(`${fleet.namespace}.control`, 'direct');
    await handle.cancel();
    await expectCancelled(fleet, handle);
  });
});

describeWith('servers')('wait(), in a process that runs nothing', () => {
  scenario('settles when it is called before, during and after the run', async (fleet) => {
    const { queue } = await fleet.start(CLIENT);
    const { runId } = await fanOutOf(queue, 'doubleAtGate').submit({ input: 3 });
    const wait = () => ending(queue.workflows.handle(runId));
    const waits = [wait()];
    await fleet.fork();
    await fleet.untilStarted(3, { task: 'doubleAtGate' });

    // One of these falls as close to the end as can be arranged.
    fleet.openGate();
    await until(async () => waits.push(wait()) && (await queue.workflows.handle(runId).status()).completedAt, {
      intervalMs: 0,
    });
    for (const run of await Promise.all([...waits, wait()])) expect(run.result).toEqual([0, 2, 4]);
  });

  scenario('settles when the broadcast of the end never reaches it', async (fleet) => {
    const proxy = await fleet.proxy(fleet.amqpUrl);
    const [{ queue }] = await Promise.all([
      fleet.start({ ...CLIENT, broker: { url: `${proxy.url}?heartbeat=0` } }),
      fleet.start(),
    ]);
    const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 3 });
    const ended = expectExactRun(handle, 3);
    await fleet.untilStarted(3, { task: 'doubleAtGate' });
    proxy.blackHole();
    fleet.openGate();
    await ended;
  });

  scenario('settles when its database is away as the run ends', async (fleet) => {
    const proxy = await fleet.proxy(fleet.databaseUrl);
    const [waiter, { queue }] = await Promise.all([
      fleet.start({ ...CLIENT, database: { url: proxy.url } }),
      fleet.start(),
    ]);
    const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 3 });
    proxy.refuse();
    const ended = ending(waiter.queue.workflows.handle(handle.runId));
    fleet.openGate();
    await ending(handle);
    proxy.restore();
    expect((await ended).result).toEqual([0, 2, 4]);
  });

  scenario('rejects for a run that is deleted, before the call or during it', async (fleet) => {
    const { queue } = await fleet.start(CLIENT);
    const handle = await fanOutOf(queue, 'double').submit({ input: 3 });
    let seen = false;
    const during = handle.wait({ onProgress: () => (seen = true) }).catch((error) => error);
    await until(() => seen);
    await fleet.sql('DELETE FROM $schema.runs');
    expect(await during).toMatchObject({ code: 'RUN_NOT_FOUND' });
    await expect(ending(handle)).rejects.toMatchObject({ code: 'RUN_NOT_FOUND' });
  });
});
