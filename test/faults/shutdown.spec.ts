import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { CLIENT, LONG_LEASE_MS, slots, TRACKER, WORKER } from './fleet.js';
import { expectExactRun, scenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

const complaints = (replica) => replica.logs().filter((line) => !line.startsWith('log:'));

describeWith('servers')('SIGTERM', () => {
  scenario('stops intake, lets running jobs finish, and leaves no handle open', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const [leaving, { queue }] = await Promise.all([fleet.fork(slots(3)), fleet.start(CLIENT)]);
    const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 20 });
    await fleet.untilStarted(3, { task: 'doubleAtGate' });

    await leaving.terminate();
    await until(async () => (await handle.nodes({ step: 'each' }))[0].waitingReason);
    fleet.openGate();
    expect(await leaving.exitCode()).toBe(0);
    expect(fleet.starts({ task: 'doubleAtGate' })).toHaveLength(3);
    expect(await handle.nodes({ step: 'each', status: 'completed' })).toHaveLength(3);

    await fleet.start();
    await expectExactRun(handle, 20);
    expect(fleet.repeats()).toEqual([]);
  });

  scenario('aborts the jobs that outlast the grace, and hands them back with no attempt spent', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const [leaving, { queue }] = await Promise.all([
      fleet.fork({ ...WORKER, ...slots(3, { shutdownGraceMs: 200 }) }),
      fleet.start(TRACKER),
    ]);
    const handle = await fanOutOf(queue, 'doubleAtGate', { maxRetries: 0 }).submit({ input: 10 });
    await fleet.untilStarted(3, { task: 'doubleAtGate' });
    const overruns = fleet.starts({ task: 'doubleAtGate' }).map(({ nodeName }) => nodeName);

    await leaving.terminate();
    expect(await leaving.exitCode()).toBe(0);
    expect(fleet.journal.read({ event: 'abort', code: 'shutdown' })).toHaveLength(3);
    expect(complaints(leaving)).toEqual([]);

    fleet.openGate();
    await fleet.start(WORKER);
    await expectExactRun(handle, 10);
    expect(new Set(fleet.repeats())).toEqual(new Set(overruns));
  });

  scenario('repeats no job in a rolling restart under load', async (fleet) => {
    fleet.leaseMs = LONG_LEASE_MS;
    const [{ queue }, ...old] = await Promise.all([fleet.start(CLIENT), fleet.fork(), fleet.fork(WORKER)]);
    const handle = await fanOutOf(queue, 'doubleSlowly', { args: [5] }).submit({ input: 8_000 });
    for (const { name } of old) await fleet.untilStarted(50, { replica: name });

    for (const leaving of old) {
      await leaving.terminate();
      await fleet.start();
      expect(await leaving.exitCode()).toBe(0);
      expect(complaints(leaving)).toEqual([]);
    }
    await expectExactRun(handle, 8_000);
    expect(fleet.repeats()).toEqual([]);
  });

  for (const [server, url] of [
    ['broker', 'amqpUrl'],
    ['database', 'databaseUrl'],
  ] as const) {
    for (const [state, fault] of [
      ['down', 'refuse'],
      ['silent', 'blackHole'],
    ] as const) {
      scenario(`ends the process while the ${server} is ${state}, and loses no job`, async (fleet) => {
        const proxy = await fleet.proxy(fleet[url]);
        const [leaving, { queue }] = await Promise.all([
          fleet.fork({ [server]: { url: proxy.url }, ...slots(3, { shutdownGraceMs: 200 }) }),
          fleet.start(CLIENT),
        ]);
        const handle = await fanOutOf(queue, 'doubleAtGate').submit({ input: 10 });
        await fleet.untilStarted(3, { task: 'doubleAtGate' });

        proxy[fault]();
        await leaving.terminate();
        expect(await leaving.exitCode()).toBe(0);
        fleet.openGate();
        await fleet.start();
        await expectExactRun(handle, 10);
      });
    }
  }
});
