import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeWith } from '../support/requirements.js';
import { startPostgres } from '../support/servers/postgres.js';
import { startRabbitMq } from '../support/servers/rabbitmq.js';
import { until } from '../support/until.js';
import { CLIENT, LONG_LEASE_MS, slots, TRACKER, WORKER } from './fleet.js';
import { expectExactRun, soleScenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

const BOOT_MS = 180_000;
/** RabbitMQ 4.2 notes a new quorum queue on disk only after a moment. Killed before that, it never serves it again. */
const QUEUE_SAVED_MS = 2_000;

/** Two replicas in the middle of a run of quick jobs and of one of long jobs. */
async function startBusyFleet(fleet) {
  const [{ queue }, ...replicas] = await Promise.all([fleet.start(CLIENT), fleet.fork(), fleet.fork(WORKER)]);
  const long = await fanOutOf(queue, 'doubleAtGate').submit({ input: 4 });
  await fleet.untilStarted(4, { task: 'doubleAtGate' });
  await sleep(QUEUE_SAVED_MS);
  const quick = await fanOutOf(queue, 'doubleSlowly', { args: [10] }).submit({ input: 1_500 });
  await fleet.untilStarted(100, { task: 'doubleSlowly' });

  async function expectRecovery() {
    fleet.openGate();
    await Promise.all([expectExactRun(long, 4), expectExactRun(quick, 1_500)]);
    // Each replica consumes again.
    await until(async () => {
      const handle = await fanOutOf(queue, 'doubleSlowly', { args: [10] }).submit({ input: 40 });
      await expectExactRun(handle, 40);
      return replicas.every(({ name }) => fleet.starts({ runId: handle.runId, replica: name }).length > 0);
    });
  }
  return { queue, replicas, expectRecovery };
}

const untilLogged = (replicas, text) =>
  until(() => replicas.every(({ logs }) => logs().some((line) => line.includes(text))), {
    what: `"${text}" in the logs`,
  });

describeWith('private servers')('RabbitMQ', () => {
  let rabbit;
  const servers = () => ({ amqpUrl: rabbit.url });

  beforeAll(async () => (rabbit = await startRabbitMq()), BOOT_MS);
  afterAll(() => rabbit.dispose());

  for (const [fault, [begin, end]] of Object.entries({
    restarted: [() => rabbit.stop(), () => rabbit.start()],
    killed: [() => rabbit.kill(), () => rabbit.start()],
    wiped: [() => rabbit.kill(), () => rabbit.wipe()],
    'under a memory alarm': [0, 0.4].map((share) => () => rabbit.ctl('set_vm_memory_high_watermark', share)),
  })) {
    soleScenario(`is ${fault}: submit() goes on, consumers return and runs end right`, servers, async (fleet) => {
      const { queue, replicas, expectRecovery } = await startBusyFleet(fleet);
      let meanwhile;
      await begin!();
      try {
        await untilLogged(replicas, 'is unavailable');
        meanwhile = await fanOutOf(queue, 'double').submit({ input: 10 });
        expect((await meanwhile.status()).state).toBe('running');
      } finally {
        await end!();
      }
      await expectRecovery();
      await expectExactRun(meanwhile, 10);
    });
  }

  soleScenario('is left with no unacknowledged message once slow jobs have ended', servers, async (fleet) => {
    const { queue } = await fleet.start(slots(2));
    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 50 }), 50);
    await expectExactRun(await fanOutOf(queue, 'doubleSlowly', { args: [700] }).submit({ input: 6 }), 6);
    const drained = `${fleet.namespace}.jobs.default\t0\n`;
    await until(async () => (await rabbit.ctl('list_queues', 'name', 'messages')).includes(drained));
  });

  describe('with a short consumer_timeout', () => {
    // It applies to the channels that open from here on.
    beforeAll(() => {
      const set = (name, ms) => `application:set_env(rabbit, ${name}, ${ms})`;
      return rabbit.ctl('eval', `${set('consumer_timeout', 3_000)}, ${set('channel_tick_interval', 250)}.`);
    }, BOOT_MS);

    /** Resolves once the broker has ended a consumer that was given a message just now. */
    async function outlastTimeout(fleet) {
      const channel = await fleet.channel();
      const { queue } = await channel.assertQueue(`${fleet.namespace}.jobs.idle`, {
        arguments: { 'x-queue-type': 'quorum' },
      });
      await channel.consume(queue, () => {});
      channel.sendToQueue(queue, Buffer.from('never acknowledged'));
      const [reason] = await once(channel, 'error');
      expect(reason.message).toMatch(/acknowledgement .* timed out/);
    }

    soleScenario('runs a task once that outlasts it, and those that wait behind it', servers, async (fleet) => {
      fleet.leaseMs = LONG_LEASE_MS;
      const [{ queue }] = await Promise.all([fleet.start(TRACKER), fleet.start({ ...WORKER, ...slots(2) })]);
      await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 50 }), 50);
      const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 10 });
      await fleet.untilStarted(2, { task: 'doubleAtGate' });
      await outlastTimeout(fleet);
      fleet.openGate();
      await expectExactRun(handle, 10);
      expect(fleet.repeats()).toEqual([]);
    });
  });
});

describeWith('private servers')('PostgreSQL', () => {
  let postgres;
  const servers = () => ({ databaseUrl: postgres.url });

  beforeAll(async () => (postgres = await startPostgres()), BOOT_MS);
  afterAll(() => postgres.dispose());

  for (const [fault, end] of [
    ['restarted', 'stop'],
    ['killed', 'kill'],
  ] as const) {
    soleScenario(`is ${fault}: no replica crashes, submit() says so, and runs end right`, servers, async (fleet) => {
      const { queue, replicas, expectRecovery } = await startBusyFleet(fleet);
      await postgres[end]();
      try {
        await untilLogged(replicas.slice(0, 1), 'is unavailable');
        const submitting = fanOutOf(queue, 'double').submit({ input: 1 });
        await expect(submitting).rejects.toMatchObject({ code: 'DATABASE_UNAVAILABLE' });
      } finally {
        await postgres.start();
      }
      await expectRecovery();
      expect(await queue.workflows.list({ name: 'double' })).toEqual([]);
    });
  }
});
