import { jobsMessages } from '../../src/broker/messages.js';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { CLIENT, LONG_LEASE_MS, STEADY_LEASE_MS, TRACKER, WORKER } from './fleet.js';
import { ending, expectExactRun, scenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

const NEW_TASKS = { doubleAnew: (item) => 2 * item };

describeWith('servers')('old and new replicas on one queue', () => {
  scenario('wait with a reason for a task that only the new have, and then spend no attempt', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const [old, { queue }, channel] = await Promise.all([fleet.fork(), fleet.start(CLIENT), fleet.channel()]);
    const shared: string[] = [];
    const { queue: copies } = await channel.assertQueue('', { exclusive: true });
    await channel.bindQueue(copies, `${fleet.namespace}.jobs`, 'jobs.default');
    await channel.consume(copies, (copy) => shared.push(...jobsMessages.read(copy!.content)!.map(({ task }) => task)), {
      noAck: true,
    });

    const handle = await fanOutOf(queue, 'doubleAnew', { maxRetries: 0 }).submit({ input: 200 });
    const reason = 'No live worker on the queue "default" has the task "doubleAnew".';
    await until(() => old.logs().length > 0);
    expect((await handle.nodes({ step: 'each', limit: 2 })).map(({ waitingReason }) => waitingReason)).toEqual([
      reason,
      reason,
    ]);
    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 5 }), 5);

    await fleet.start(WORKER, NEW_TASKS);
    await expectExactRun(handle, 200);
    expect(fleet.repeats()).toEqual([]);
    expect(shared).toContain('double');
    expect(shared).not.toContain('doubleAnew');
    expect(old.logs()).toEqual([`warn: Jobs are waiting. ${reason}`]);
  });

  scenario('lose no job to a new replica that is slow to subscribe', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const [{ queue }, proxy] = await Promise.all([fleet.start(), fleet.proxy(fleet.amqpUrl)]);
    const handle = await fanOutOf(queue, 'doubleAnew').submit({ input: 20 });
    await until(async () => (await handle.nodes({ step: 'each', limit: 1 }))[0].waitingReason);

    void proxy.holdFrom(' consuming');
    await fleet.start({ ...WORKER, broker: { url: proxy.url, socketOptions: { timeout: 1_000 } } }, NEW_TASKS);
    await expectExactRun(handle, 20);
  });

  scenario('lose no job when the only new replica is killed', async (fleet) => {
    const [victim, { queue }] = await Promise.all([fleet.fork(WORKER), fleet.start(CLIENT)]);
    await fleet.start({}, { doubleAtGate: undefined });
    const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 30 });
    await fleet.untilStarted(10, { task: 'doubleAtGate' });
    await victim.kill();
    fleet.openGate();
    await fleet.start(WORKER);
    await expectExactRun(handle, 30);
  });
});

describeWith('servers')('a queue whose last worker has gone, with messages still in it', () => {
  const inQueue = (queue) => ({ doubleAnew: [NEW_TASKS.doubleAnew, { queue }] });

  /** The worker is cut off, so it counts as live when the jobs are sent. */
  async function strand(fleet, submit) {
    fleet.addNamespace(fleet.namespace, ['before', 'after']);
    const [proxy, channel] = await Promise.all([fleet.proxy(fleet.amqpUrl), fleet.channel()]);
    const { queue } = await fleet.start({ worker: { queues: { default: {} } } }, inQueue('before'));
    const options = {
      ...WORKER,
      leaseMs: STEADY_LEASE_MS,
      worker: { queues: { before: {} } },
      broker: { url: proxy.url },
    };
    const old = await fleet.start(options, inQueue('before'));
    await ending(await queue.enqueue('doubleAnew', [1]));
    proxy.refuse();
    await until(async () => (await channel.checkQueue(`${fleet.namespace}.jobs.before`)).consumerCount === 0);
    const handle = await submit(fanOutOf(queue, 'doubleAnew'));
    await until(async () => (await channel.checkQueue(`${fleet.namespace}.jobs.before`)).messageCount > 0);
    await old.close();
    return handle;
  }

  scenario('gives them up when a deployment moves their task to another queue', async (fleet) => {
    const handle = await strand(fleet, (workflow) => workflow.submit({ input: 50 }));
    await fleet.start(WORKER, inQueue('after'));
    await expectExactRun(handle, 50);
  });

  scenario('does not hold up the clean-up of a run that is cancelled', async (fleet) => {
    const handle = await strand(fleet, (workflow) =>
      workflow.step('cleanUp', 'cleanUp', { after: 'each', condition: 'always' }).submit({ input: 50 }),
    );
    await handle.cancel();
    expect((await ending(handle)).state).toBe('cancelled');
    expect(await handle.result('cleanUp')).toBe('clean');
  });
});

describeWith('servers')('replicas and the schema', () => {
  const addMigration = (fleet, usableFrom) =>
    fleet.sql("INSERT INTO $schema.migrations (version, name, usable_from) VALUES (999, 'later', $1)", [usableFrom]);

  scenario('many that boot together on an empty database all start, and one migrates', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const replicas = await Promise.all(Array.from({ length: 8 }, () => fleet.start()));
    expect(await fleet.sql('SELECT version FROM $schema.migrations')).toEqual([{ version: 1 }]);
    const handles = await Promise.all(replicas.map(({ queue }) => fanOutOf(queue, 'double').submit({ input: 10 })));
    for (const handle of handles) await expectExactRun(handle, 10);
  });

  scenario('one refuses a newer schema that it cannot use, and says what to do', async (fleet) => {
    await fleet.start(CLIENT);
    await addMigration(fleet, 999);
    await expect(fleet.start(TRACKER)).rejects.toMatchObject({
      code: 'SCHEMA_MISMATCH',
      message: expect.stringMatching(/version 999.*too new.*Upgrade nestjs-flexiq/),
    });
  });

  scenario('one works on a newer schema that is still usable', async (fleet) => {
    await fleet.start(CLIENT);
    await addMigration(fleet, 1);
    const { queue } = await fleet.start();
    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 3 }), 3);
  });
});
