import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { slots, STEADY_LEASE_MS, TRACKER, WORKER } from './fleet.js';
import { ending, expectExactRun, scenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

describeWith('servers')('a handler that harms its process', () => {
  scenario('fails alone, and says why, when it kills the process every time', async (fleet) => {
    const { queue } = await fleet.start(TRACKER);
    const options = { args: [3], toleratedFailures: 1 };
    const handle = await fanOutOf(queue, 'doubleOrCrash', options).submit({ input: 12 });
    const ended = ending(handle);
    for (let alive = false; !alive;) {
      const worker = await fleet.fork(WORKER);
      await Promise.race([ended, worker.exited]);
      alive = worker.isAlive();
    }

    const { state, result } = await ended;
    expect(state).toBe('completed');
    expect(result.map(({ value }) => value)).toEqual([0, 2, 4, undefined, 8, 10, 12, 14, 16, 18, 20, 22]);
    expect(await handle.nodes({ status: 'failed' })).toMatchObject([
      { nodeName: 'each[3]', error: { message: expect.stringContaining('its worker crashed') } },
    ]);
  });

  scenario('has one result accepted when it blocks the event loop past its lease', async (fleet) => {
    const blocking = { worker: { queues: { heavy: {} } } };
    fleet.addNamespace(fleet.namespace, ['heavy']);
    const [{ queue }, ...blocked] = await Promise.all([
      fleet.start(slots(5)),
      fleet.fork(blocking),
      fleet.fork(blocking),
    ]);
    const handle = await queue.enqueue('block', [6_000], { queue: 'heavy' });
    await fleet.untilStarted(1, { task: 'block' });
    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 20 }), 20);

    const { state, result } = await ending(handle);
    expect(state).toBe('completed');
    expect(blocked.map(({ name }) => name)).toContain(result);
    await until(async () => (await fleet.sql('SELECT FROM $schema.dispatches')).length === 0);
    expect(await ending(handle)).toMatchObject({ result, progress: { total: 1, completed: 1, failed: 0 } });
    expect(blocked.map(({ isAlive }) => isAlive())).toEqual([true, true]);
  });

  scenario('runs once when jobs block it one after another, each for less than half the lease', async (fleet) => {
    fleet.leaseMs = STEADY_LEASE_MS;
    const [{ queue }] = await Promise.all([fleet.start(TRACKER), fleet.fork(WORKER)]);
    const input = Array(6).fill(0.45 * STEADY_LEASE_MS);
    const handle = await queue.workflows.define('blocking').fanOut('each', { task: 'block' }).submit({ input });
    expect((await ending(handle)).state).toBe('completed');
    expect(await fleet.sql('SELECT FROM $schema.dispatches')).toEqual([]);
    expect(fleet.repeats()).toEqual([]);
  });

  scenario('fails in the end when it blocks the event loop past its lease and then throws', async (fleet) => {
    fleet.leaseMs = 1_000;
    const [{ queue }] = await Promise.all([fleet.start(TRACKER), fleet.fork(WORKER)]);
    const handle = await queue.enqueue('blockAndThrow', [2_500], { maxRetries: 0 });
    expect(await ending(handle)).toMatchObject({ state: 'failed', error: { message: 'no use' } });
  });

  scenario('holds up no other replica when its process freezes with a run locked', async (fleet) => {
    const proxy = await fleet.proxy(fleet.databaseUrl);
    const held = proxy.holdFrom('"width":50');
    // The broker goes on dealing reports to it until it misses its heartbeats.
    const broker = { url: `${fleet.amqpUrl}?heartbeat=2` };
    const [frozen, { queue }] = await Promise.all([
      fleet.fork({ ...TRACKER, broker, database: { url: proxy.url } }),
      fleet.start(WORKER),
    ]);
    const handle = await fanOutOf(queue, 'double').submit({ input: 50 });
    await held;
    frozen.signal('SIGSTOP');
    await fleet.start(TRACKER);
    await expectExactRun(handle, 50);
  });
});
