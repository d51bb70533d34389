import { until } from '../support/until.js';
import { echo, eventually, fail, Gate, nodeOf, range } from './probes.js';
import { describeEverywhere } from './set-ups.js';

const LARGE = 'x'.repeat(300_000);
const HOUR_MS = 3_600_000;
/** These describe the deployment, and hold nothing of any run. */
const STANDING_TABLES = ['migrations', 'workers', 'tasks', 'clock', 'settings'];

const isGone = (handle) =>
  handle.status().then(
    () => false,
    (error) => error.code === 'RUN_NOT_FOUND',
  );

describeEverywhere('retention', { retention: { completedMs: 1, failedMs: 1 } }, (app) => {
  const { task, define } = app;

  async function tablesWithRows() {
    const { dataSource, schema } = app;
    const tables = await dataSource.query('SELECT tablename AS name FROM pg_tables WHERE schemaname = $1', [schema]);
    const filled: string[] = [];
    for (const { name } of tables.filter(({ name }) => !STANDING_TABLES.includes(name))) {
      if ((await dataSource.query(`SELECT 1 FROM ${schema}.${name} LIMIT 1`)).length > 0) filled.push(name);
    }
    return filled;
  }

  it('leaves no row of a run in any table, however it ended', async () => {
    const same = task(echo);
    const inner = define()
      .step('large', same, { args: [LARGE] })
      .fanOut('each', { after: 'large', task: same });
    const nested = define().fanOut('outer', { workflow: define().fanOut('inner', { workflow: inner }) });
    const cancelled = await define()
      .fanOut('each', { task: 'nobody has it' })
      .submit({ input: range(1_000) });

    await nested.submit({ input: [[[LARGE], [1]], []] });
    await nested.submit({ input: [[[1], 'not an array']] });
    await define()
      .fanOut('each', { task: same })
      .submit({ input: range(6_000) });
    await define()
      .fanOut('each', { task: task(() => fail()), concurrency: 1 })
      .submit({ input: [LARGE, LARGE] });
    await Promise.all(range(2).map(() => app.queue.enqueue(same, [LARGE], { idempotencyKey: 'twice', input: LARGE })));
    await cancelled.cancel();

    await eventually(tablesWithRows, []);
  });

  it('leaves no row of a handler that returns after its run has gone', async () => {
    const gate = new Gate();
    const handle = await app.queue.enqueue(task(gate.pass), [LARGE]);
    await gate.reachedBy(1);
    await handle.cancel();
    await until(() => isGone(handle));

    gate.open();
    await app.queue.stop();
    await app.queue.runWorker();

    await eventually(tablesWithRows, []);
  });

  it('never touches a live run or its ended child runs, and frees the key of a deleted one', async () => {
    const gate = new Gate();
    const same = task(echo);
    const live = await define()
      .fanOut('each', { workflow: define().step('only', same) })
      .step(
        'hold',
        task(() => gate.pass()),
        { after: 'each' },
      )
      .submit({ input: [LARGE] });
    await gate.reachedBy(1);

    const ended = await app.queue.enqueue(same, [], { idempotencyKey: 'k' });
    await until(() => isGone(ended));

    const child = app.queue.workflows.handle((await nodeOf(live, 'each[0]')).childRunId!);
    expect(await child.result()).toBe(LARGE);
    expect(await live.result('each')).toEqual([LARGE]);
    await expect(ended.wait()).rejects.toMatchObject({ code: 'RUN_NOT_FOUND' });
    expect((await app.queue.enqueue(same, [], { idempotencyKey: 'k' })).runId).not.toBe(ended.runId);
  });
});

describeEverywhere('retention with two periods', { retention: { completedMs: 1, failedMs: HOUR_MS } }, (app) => {
  it('keeps failed and cancelled runs for their own, ready for a retry', async () => {
    const calls: number[] = [];
    const flaky = app.task((item) => (calls.push(item) === 2 ? fail() : item));
    const failed = await app
      .define()
      .fanOut('each', { workflow: app.define().step('only', flaky), concurrency: 1 })
      .submit({ input: range(2) });
    const cancelled = await app.queue.enqueue('nobody has it');
    await cancelled.cancel();
    await failed.wait();

    const completed = await app.queue.enqueue(app.task(echo));
    await until(() => isGone(completed));

    expect((await cancelled.status()).state).toBe('cancelled');
    await failed.retry();
    await until(() => isGone(failed));
    expect(calls).toEqual([0, 1, 1]);
  });
});
