import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { dropNamespace, freshNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { query } from '../support/servers/postgres.js';
import { until } from '../support/until.js';
import { startService } from './service.js';

const { FLEXIQ_TEST_DATABASE_URL: DATABASE_URL, FLEXIQ_TEST_AMQP_URL: AMQP_URL } = process.env;
const scaler = parse(readFileSync(new URL('../../deploy/kubernetes/scaler.yaml', import.meta.url), 'utf8'));

/** The service gives a job 500 numbers. */
const SMALL = { below: 5_000, jobs: 10, primes: 669 };

describeWith('servers')('the example service', () => {
  let namespace: string;
  let services: Awaited<ReturnType<typeof startService>>[];

  beforeEach(() => {
    namespace = freshNamespace();
    services = [];
  });

  afterEach(async () => {
    await Promise.all(services.map((service) => service.stop('SIGKILL')));
    await dropNamespace(namespace, { queues: ['primes'] });
  });

  async function start(ROLE: string | undefined, env = {}) {
    const service = await startService({ DATABASE_URL, AMQP_URL, FLEXIQ_NAMESPACE: namespace, ROLE, ...env });
    services.push(service);
    return service;
  }

  /** What KEDA reads, which must be one value that is not null. */
  async function demand() {
    const rows = await query(DATABASE_URL, scaler.spec.triggers[0].metadata.query.replace('flexiq.', `${namespace}.`));
    expect(rows.map(Object.values)).toEqual([[expect.stringMatching(/^\d+$/)]]);
    return Number(Object.values(rows[0])[0]);
  }

  const backlog = () => query(DATABASE_URL, `SELECT waiting::int, running::int FROM ${namespace}.backlog`);

  it('takes every role by default, and answers for its runs', async () => {
    const service = await start(undefined);

    const { status, body } = await service.submit(SMALL.below, { 'idempotency-key': 'a' });

    expect(status).toBe(202);
    expect(await service.ended(body.runId)).toMatchObject({ state: 'completed', result: SMALL.primes });
    expect((await service.submit(SMALL.below, { 'idempotency-key': 'a' })).body).toEqual({ runId: body.runId });
    expect(await service.request('/health/live')).toMatchObject({ status: 200 });
    expect(await service.request('/runs/unknown')).toMatchObject({ status: 404 });
    for (const below of [undefined, 'many', -1, 1.5, 1e12]) {
      expect(await service.submit(below)).toMatchObject({ status: 400 });
    }
  });

  it('refuses a role that it does not know', async () => {
    await expect(start('wroker')).rejects.toThrow('ROLE is "wroker". Set it to one of: all, tracker, worker.');
  });

  it('asks the scaler for workers from zero, while they are busy, and when every replica is gone', async () => {
    const tracker = await start('tracker');
    expect(await backlog()).toEqual([]);
    expect(await demand()).toBe(0);

    const small = await tracker.submit(SMALL.below);
    expect(await demand()).toBe(1);

    const worker = await start('worker', { CONCURRENCY: 1 });
    await tracker.ended(small.body.runId);
    expect(await demand()).toBe(0);

    const { body } = await tracker.submit(10_000_000);
    await until(() => worker.starts().some((job) => job.endsWith(body.runId)));
    await Promise.all([worker.stop('SIGKILL'), tracker.stop('SIGKILL')]);
    // A commit can outlive the process that sent it.
    await until(async () => {
      const counted = `SELECT count(*)::int FROM ${namespace}.nodes WHERE run_id = $1 AND step = 1 AND status = 'completed'`;
      const [{ count: completed }] = await query(DATABASE_URL, counted, [body.runId]);
      return (await demand()) === 20_000 - completed;
    });
  });

  it('runs every job exactly once through a rolling restart under load', async () => {
    const roles = ['tracker', 'worker', 'worker'];
    const replicas = await Promise.all(roles.map((role) => start(role, { CONCURRENCY: 3 })));
    const runIds: string[] = [];
    const startedJobs = (): string[] => services.flatMap((service) => service.starts());

    // Stays a few runs ahead of the workers, however fast they are.
    let restarting = true;
    let submitting: Promise<unknown> = Promise.resolve();
    const load = until(async () => {
      if (runIds.length * SMALL.jobs - startedJobs().length < 3 * SMALL.jobs) {
        await (submitting = replicas[0].submit(SMALL.below).then(({ body }) => runIds.push(body.runId)));
      }
      return !restarting;
    });

    for (const [position, role] of roles.entries()) {
      const old = replicas[position];
      replicas[position] = await start(role, { CONCURRENCY: 3 });
      // As a Service does, let a request to the old replica end. A worker is stopped just as it starts a job.
      await submitting;
      const before = old.starts().length;
      if (role === 'worker') await until(() => old.starts().length > before, { intervalMs: 1 });
      expect(await old.stop()).toBe(0);
    }
    restarting = false;
    await load;

    for (const runId of runIds) {
      expect(await replicas[0].ended(runId)).toMatchObject({ state: 'completed', result: SMALL.primes });
    }
    await Promise.all(replicas.map((replica) => replica.stop()));
    const jobsOf = (runId) => Array.from({ length: SMALL.jobs }, (_, index) => `count[${index}] of run ${runId}`);
    expect(startedJobs().sort()).toEqual(runIds.flatMap(jobsOf).sort());
    expect(services.map((service) => service.output()).join('')).not.toContain('ERROR');
  });
});
