import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { CLIENT, LONG_LEASE_MS, TRACKER, WORKER } from './fleet.js';
import { expectExactRun, scenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

/** Its list is too large for a message. */
const WIDE = 50_000;

describeWith('servers')('SIGKILL of a worker', () => {
  scenario('loses none of its quick jobs', async (fleet) => {
    const [victim, { queue }] = await Promise.all([fleet.fork(WORKER), fleet.start(TRACKER)]);
    const handle = await fanOutOf(queue, 'doubleSlowly', { args: [5] }).submit({ input: 2_000 });
    await fleet.untilStarted(200, { task: 'doubleSlowly' });
    await victim.kill();
    await fleet.start(WORKER);
    await expectExactRun(handle, 2_000);
  });

  scenario('loses none of its long jobs, whose messages the broker no longer has', async (fleet) => {
    const [victim, { queue }] = await Promise.all([fleet.fork(WORKER), fleet.start(TRACKER)]);
    const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 5 });
    await until(async () => (await handle.nodes({ step: 'each', status: 'running' })).length === 1 + 5);
    const heartbeats = async () => Number((await fleet.sql('SELECT sequence FROM $schema.workers'))[0].sequence);
    const before = await heartbeats();
    await until(async () => (await heartbeats()) > before + 2);

    await victim.kill();
    fleet.openGate();
    const heir = await fleet.start(WORKER);
    await expectExactRun(handle, 5);
    expect(fleet.starts({ task: 'doubleAtGate', replica: heir.name }).length).toBeGreaterThanOrEqual(5);
  });

  scenario('while it stores a large list leaves exactly one expansion', async (fleet) => {
    const proxy = await fleet.proxy(fleet.databaseUrl);
    const held = proxy.holdFrom(`\t${WIDE / 2}\t`);
    const [victim, { queue }] = await Promise.all([
      fleet.fork({ ...WORKER, database: { url: proxy.url } }),
      fleet.start(TRACKER),
    ]);
    const handle = await fanOutOf(queue, 'double').submit({ input: WIDE });
    await held;
    await victim.kill();
    await fleet.start(WORKER);
    await expectExactRun(handle, WIDE);
  });
});

/** Submits a run of 100 children, and kills the only tracker before the broker gets its first message with `text`. */
async function killTrackerAsItPublishes(fleet, text) {
  const proxy = await fleet.proxy(fleet.amqpUrl);
  const held = proxy.holdFrom(text);
  const [victim, { queue }] = await Promise.all([
    fleet.fork({ ...TRACKER, broker: { url: proxy.url } }),
    fleet.start(WORKER),
  ]);
  const handle = await fanOutOf(queue, 'double').submit({ input: 100 });
  await held;
  await victim.kill();
  return handle;
}

describeWith('servers')('SIGKILL of a tracker', () => {
  scenario('between the commit of an expansion and the publish of its jobs loses none', async (fleet) => {
    const handle = await killTrackerAsItPublishes(fleet, '"name":"each"');
    expect(await handle.nodes({ limit: 2 })).toMatchObject([{ status: 'completed' }, { fanOutCount: 100 }]);
    expect(fleet.starts({ task: 'double' })).toEqual([]);

    await fleet.start(TRACKER);
    await expectExactRun(handle, 100);
  });

  scenario('between the commit of the last child and the publish of the fan-in still runs that', async (fleet) => {
    const handle = await killTrackerAsItPublishes(fleet, '"kind":"fanIn"');
    expect(fleet.starts({ task: 'collect' })).toEqual([]);

    await fleet.start(TRACKER);
    await expectExactRun(handle, 100);
  });

  scenario('inside the transaction of an expansion, and again halfway through it, miscounts nothing', async (fleet) => {
    const proxy = await fleet.proxy(fleet.databaseUrl);
    const held = proxy.holdFrom(`"width":${WIDE}`);
    const [first, { queue }] = await Promise.all([
      fleet.fork({ ...TRACKER, database: { url: proxy.url } }),
      fleet.start(WORKER),
    ]);
    const handle = await fanOutOf(queue, 'double').submit({ input: WIDE });
    await held;
    await first.kill();
    expect(await handle.nodes({ step: 'each' })).toMatchObject([{ status: 'pending', fanOutCount: undefined }]);

    const halfway = proxy.holdFrom(`\n${WIDE / 2}\n`);
    const second = await fleet.fork({ ...TRACKER, database: { url: proxy.url } });
    await halfway;
    await second.kill();
    expect((await handle.status()).state).toBe('running');

    await fleet.start(TRACKER);
    await expectExactRun(handle, WIDE);
  });

  scenario("before it publishes a run's event leaves that to another", async (fleet) => {
    const [proxy, channel] = await Promise.all([fleet.proxy(fleet.amqpUrl), fleet.channel()]);
    const held = proxy.holdFrom('flexiq.run.completed');
    const [victim, { queue }] = await Promise.all([
      fleet.fork({ ...TRACKER, broker: { url: proxy.url } }),
      fleet.start(WORKER),
    ]);
    const { queue: events } = await channel.assertQueue('', { exclusive: true });
    await channel.bindQueue(events, `${fleet.namespace}.events`, 'flexiq.run.*');
    const handle = await fanOutOf(queue, 'double').submit({ input: 3 });
    await held;
    await victim.kill();
    await expectExactRun(handle, 3);
    expect(await channel.get(events)).toBe(false);

    await fleet.start(TRACKER);
    const { content } = await until(() => channel.get(events));
    expect(JSON.parse(content)).toEqual({
      pattern: 'flexiq.run.completed',
      data: { runId: handle.runId, name: 'double', state: 'completed', error: null },
    });
    await until(async () => (await fleet.sql('SELECT FROM $schema.outbox')).length === 0);
  });
});

describeWith('servers')('SIGKILL of a submitter', () => {
  const submit = { input: 20, idempotencyKey: 'order 1' };

  scenario('between its commit and its publish leaves a run that ends', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const proxy = await fleet.proxy(fleet.amqpUrl);
    const held = proxy.holdFrom('"nudge"');
    const { queue } = await fleet.start();
    const victim = await fleet.fork({ ...CLIENT, broker: { url: proxy.url } }, submit);
    await held;
    await victim.kill();

    const [{ runId }] = await queue.workflows.list();
    await expectExactRun(queue.workflows.handle(runId), 20);
    expect((await fanOutOf(queue, 'double').submit(submit)).runId).toBe(runId);
    expect(fleet.repeats()).toEqual([]);
  });

  scenario('before its commit leaves nothing, not even its key', async (fleet) => {
    const proxy = await fleet.proxy(fleet.databaseUrl);
    const held = proxy.holdFrom('COMMIT');
    const { queue } = await fleet.start();
    const victim = await fleet.fork({ ...CLIENT, database: { url: proxy.url } }, submit);
    await held;
    await victim.kill();

    expect(await queue.workflows.list()).toEqual([]);
    await expectExactRun(await fanOutOf(queue, 'double').submit({ ...submit, input: 4 }), 4);
  });
});
