import { NonRetryableError } from 'nestjs-flexiq';
import { jobsMessages, reportMessages } from '../../src/broker/messages.js';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { CLIENT, LONG_LEASE_MS, slots, TRACKER } from './fleet.js';
import { startRelay } from './relay.js';
import { ending, expectExactRun, scenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** Delays that put messages out of order, the same on every run. */
function delays() {
  let count = 0;
  return () => (++count * 37) % 120;
}

/** A lone tracker takes reports in order, so it has applied all that were sent before those of a new run. */
async function untilReportsAreApplied(queue) {
  await ending(await queue.enqueue('double', [1]));
}

describeWith('servers')('messages that repeat or come out of order', () => {
  scenario('counts each child once when every job and report comes twice, late and out of order', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const relay = await startRelay(fleet);
    const delay = delays();
    const fanInJobs = new Set();
    relay.onJobs = (body) => {
      const [{ task, id }] = jobsMessages.read(body)!;
      if (task === 'collect') fanInJobs.add(id);
      for (const worker of [0, 1]) setTimeout(relay.toWorker, delay(), worker, body);
    };
    relay.onOutcomes = (body) => {
      for (const ms of [delay(), 2 * delay()]) setTimeout(relay.toTrackers, ms, body);
    };
    await times(2, () => relay.addWorker());
    const [{ queue }] = await times(3, () => fleet.start(TRACKER));

    const handles = await times(3, () => fanOutOf(queue, 'doubleSlowly', { args: [2] }).submit({ input: 150 }));
    for (const handle of handles) await expectExactRun(handle, 150);
    expect(fanInJobs.size).toBe(3);
    await until(() => fleet.repeats().length >= 3 * 150);
  });

  scenario('does not take the second run of one child for the end of another', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const relay = await startRelay(fleet);
    const { queue } = await fleet.start(TRACKER);
    await relay.addWorker();
    const children: Buffer[] = [];
    relay.onJobs = (body) =>
      jobsMessages.read(body)![0].name === 'each' ? children.push(body) : relay.toWorker(0, body);
    const handle = await fanOutOf(queue, 'doubleSlowly', { args: [0] }).submit({ input: 3 });
    await until(() => children.length === 3);

    for (let round = 0; round < 2; round++) {
      const before = fleet.starts().length;
      // The worker ignores a message for as long as it holds its twin.
      await until(() => fleet.starts().length > before || relay.toWorker(0, children[0]));
      await untilReportsAreApplied(queue);
    }
    expect(await handle.status()).toMatchObject({ state: 'running', progress: { completed: 2 } });
    for (const child of children.slice(1)) relay.toWorker(0, child);
    await expectExactRun(handle, 3);
  });

  scenario('spends one attempt on a failure that is reported twice', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const relay = await startRelay(fleet);
    relay.onOutcomes = (body) => [0, 0, 50].map((ms) => setTimeout(relay.toTrackers, ms, body));
    const { queue } = await fleet.start(TRACKER);
    await relay.addWorker({}, { fail: () => Promise.reject(new Error('no use')) });

    const handle = await queue.enqueue('fail', [], { maxRetries: 3, backoff: { initialMs: 1, maxMs: 1 } });
    expect(await ending(handle)).toMatchObject({ state: 'failed', progress: { total: 1, failed: 1 } });
    expect(fleet.starts().map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4]);
  });

  scenario('starts one fan-in when the last children end at once on three trackers', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const arrived: (() => void)[] = [];
    const doubleTogether = (item) =>
      new Promise((resolve) => {
        if (arrived.push(() => resolve(2 * item)) === 3) for (const release of arrived.splice(0)) release();
      });
    const [{ queue }] = await times(3, () => fleet.start(slots(1), { doubleTogether }));

    for (let round = 0; round < 8; round++) {
      await expectExactRun(await fanOutOf(queue, 'doubleTogether').submit({ input: 3 }), 3);
    }
    expect(fleet.repeats()).toEqual([]);
  });
});

describeWith('servers')('messages that are lost', () => {
  scenario('sends a job again when its message is lost, however often, and spends no attempt', async (fleet) => {
    const relay = await startRelay(fleet);
    const { queue } = await fleet.start({ ...TRACKER, leaseMs: 500 });
    await relay.addWorker();
    let losses = 5;
    relay.onJobs = (body) => losses-- > 0 || relay.toWorker(0, body);
    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 5 }), 5);
  });

  scenario('finishes a run when every third job and report is lost', async (fleet) => {
    const relay = await startRelay(fleet);
    const { queue } = await fleet.start({ ...TRACKER, leaseMs: 500 });
    await relay.addWorker();
    let [jobs, reports] = [0, 0];
    relay.onJobs = (body) => ++jobs % 3 === 0 || relay.toWorker(0, body);
    relay.onOutcomes = (body) => ++reports % 3 === 0 || relay.toTrackers(body);
    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 100 }), 100);
  });

  scenario('finds a lost message by the later ones that arrive, in a queue that is never empty', async (fleet) => {
    const relay = await startRelay(fleet, { neverEmpty: true });
    const { queue } = await fleet.start(TRACKER);
    await relay.addWorker();
    await ending(await queue.enqueue('double', [1]));
    let losses = 1;
    relay.onJobs = (body) => losses-- > 0 || relay.toWorker(0, body);

    const handle = await queue.enqueue('double', [21]);
    await until(() => losses < 1);
    const hasEnded = async () => (await handle.status()).completedAt;
    await until(() => queue.enqueue('double', [1]).then(ending).then(hasEnded), { intervalMs: 100 });
    expect(await handle.result()).toBe(42);
  });
});

describeWith('servers')('a report from an attempt that was given up for lost', () => {
  /** The first call of the job ends as `first` does, and its report is kept back until a second call is running. */
  async function overtake(fleet, first) {
    const relay = await startRelay(fleet);
    const { queue } = await fleet.start(TRACKER);
    const held = relay.holdOutcomes();
    const worker = await relay.addWorker(slots(1, { shutdownGraceMs: 0 }), first && { doubleAtGate: first });
    const handle = await queue.enqueue('doubleAtGate', [21]);
    await fleet.untilStarted(1, { task: 'doubleAtGate' });
    if (!first) await worker.close();
    const stale = await held;
    await worker.close();
    await relay.addWorker({ leaseMs: LONG_LEASE_MS });
    await until(async () => fleet.starts().length === 2 && (await handle.nodes())[0].status === 'running');

    relay.toTrackers(stale);
    await untilReportsAreApplied(queue);
    return handle;
  }

  async function expectSecondCallToDecide(fleet, handle) {
    expect(await handle.nodes()).toMatchObject([{ status: 'running', attempts: 1, error: undefined }]);
    fleet.openGate();
    expect(await ending(handle)).toMatchObject({ state: 'completed', result: 42 });
    expect(fleet.starts({ task: 'doubleAtGate' }).map(({ attempt }) => attempt)).toEqual([1, 1]);
  }

  scenario('does not count when it is a last failure', async (fleet) => {
    const handle = await overtake(fleet, () => Promise.reject(new NonRetryableError('stale')));
    await expectSecondCallToDecide(fleet, handle);
  });

  scenario('does not count when it is a failure with attempts left', async (fleet) => {
    const handle = await overtake(fleet, () => Promise.reject(new Error('stale')));
    await expectSecondCallToDecide(fleet, handle);
  });

  scenario('does not count when it hands the job back', async (fleet) => {
    await expectSecondCallToDecide(fleet, await overtake(fleet, undefined));
  });

  scenario('counts when it is a success, and the later result does not replace it', async (fleet) => {
    const handle = await overtake(fleet, () => 'first');
    expect(await ending(handle)).toMatchObject({ state: 'completed', result: 'first' });
    fleet.openGate();
    await until(async () => (await fleet.sql('SELECT FROM $schema.dispatches')).length === 0);
    expect(await ending(handle)).toMatchObject({ result: 'first', progress: { total: 1, completed: 1 } });
  });

  scenario('counts when it is a success, and comes in one batch with a later failure', async (fleet) => {
    const relay = await startRelay(fleet);
    const { queue } = await fleet.start(TRACKER);
    const flaky = () => (fleet.starts().length === 1 ? 'first' : Promise.reject(new NonRetryableError('second')));
    await relay.addWorker({}, { flaky });
    const packs: any[] = [];
    relay.onOutcomes = (body) => {
      if (packs.push(...reportMessages.read(body)!.packs!) >= 2) relay.toTrackers(reportMessages.write({ packs }));
    };
    expect(await ending(await queue.enqueue('flaky'))).toMatchObject({ state: 'completed', result: 'first' });
  });
});

describeWith('servers')('messages that are corrupt or foreign', () => {
  const real = reportMessages.write({ nudge: ['default'] });
  const RUBBISH = [
    Buffer.alloc(0),
    Buffer.from([0xff, 0x00, 0xfe]),
    Buffer.from(JSON.stringify({ pattern: 'order.created', data: { card: 'secret' } })),
    real.subarray(0, -3),
    Buffer.from(String(real).replace('default', 'defaulx')),
  ];
  const dropped = (replica, source) =>
    replica.logs().filter((line) => line.includes('corrupt or foreign') && line.includes(source));

  scenario('are logged and dropped from every queue, and harm no run', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const [replica, { queue }, channel] = await Promise.all([fleet.fork(), fleet.start(CLIENT), fleet.channel()]);
    const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 5 });
    const ended = ending(handle);
    await fleet.untilStarted(5, { task: 'doubleAtGate' });

    for (const body of RUBBISH) {
      for (const address of ['reports', 'jobs.default']) channel.sendToQueue(`${fleet.namespace}.${address}`, body);
      for (const topic of ['cancelled', 'ended']) channel.publish(`${fleet.namespace}.control`, topic, body);
    }
    const sources = ['the reports queue', 'the queue "default"', 'the control exchange'];
    await until(() => sources.every((source) => dropped(replica, source).length === RUBBISH.length));
    fleet.openGate();
    await Promise.all([ended, expectExactRun(handle, 5)]);
    expect(fleet.repeats()).toEqual([]);
    expect(replica.logs().join()).not.toContain('secret');

    await replica.terminate();
    expect(await replica.exitCode()).toBe(0);
    expect((await channel.checkQueue(`${fleet.namespace}.jobs.default`)).messageCount).toBe(0);
  });

  scenario('leave the rest of their batch unharmed, as does a report that the database refuses', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const relay = await startRelay(fleet);
    relay.onOutcomes = (body) => {
      const { packs } = reportMessages.read(body)!;
      const refused = { ...packs![0]!, rootId: 'no uuid' };
      for (const each of [...RUBBISH, reportMessages.write({ packs: [refused, ...packs!] })]) relay.toTrackers(each);
    };
    const [tracker, { queue }] = await Promise.all([fleet.fork(TRACKER), fleet.start(CLIENT), relay.addWorker()]);

    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 30 }), 30);
    expect(fleet.repeats()).toEqual([]);
    expect(tracker.logs()).toContainEqual(expect.stringContaining('Dropped a report that cannot be applied'));
  });
});

describeWith('servers')('a client that closes as soon as it has submitted', () => {
  scenario('still prompts the trackers', async (fleet) => {
    const { queue, close } = await fleet.start(CLIENT);
    await queue.enqueue('double', [1]);
    await close();

    const message = await (await fleet.channel()).get(`${fleet.namespace}.reports`);
    expect(reportMessages.read(message.content)).toMatchObject({ nudge: ['default'] });
  });
});
