import { DataSource, type EntityManager } from 'typeorm';
import { echo, fail, finish, Gate, range, resultOf, sum } from './probes.js';
import { describeEverywhere, describeOnServers } from './set-ups.js';

describeEverywhere('a submit', {}, (app) => {
  const { task, define } = app;

  describe('with an idempotencyKey', () => {
    it('shares one run among many at once, which keeps the first input', async () => {
      const calls: number[] = [];
      const workflow = define().step(
        'only',
        task((input) => calls.push(input)),
      );

      const handles = await Promise.all(range(50).map((input) => workflow.submit({ input, idempotencyKey: 'one' })));

      expect(new Set(handles.map(({ runId }) => runId)).size).toBe(1);
      await handles[49]!.wait();
      expect(calls).toEqual([0]);
    });

    it('gives the same run whatever its state', async () => {
      const gate = new Gate();
      const workflow = define().step(
        'only',
        task((end) => (end === 'failed' ? fail() : end === 'completed' || gate.pass())),
      );

      for (const end of ['completed', 'failed', 'cancelled', 'running']) {
        const handle = await workflow.submit({ input: end, idempotencyKey: end });
        if (end === 'cancelled') await handle.cancel();
        if (end !== 'running') await handle.wait();

        const again = await workflow.submit({ input: 'other', idempotencyKey: end });

        expect(await again.status()).toMatchObject({ runId: handle.runId, state: end });
      }
    });

    it('tells apart workflows, and keys of any content and length', async () => {
      const long = 'k'.repeat(100_000);
      const keys = ['a', 'A', 'a ', 'a\0', 'a\0b', '\ud800', '\ud801', '\ufffd', `${long}1`, `${long}2`];
      const [name, same] = [app.unique('keyed'), task(echo)];
      const submitAll = (workflowName) =>
        Promise.all(
          keys.map(
            async (key) => (await define(workflowName).step('only', same).submit({ idempotencyKey: key })).runId,
          ),
        );

      const [first, other, again] = [await submitAll(name), await submitAll(`${name} too`), await submitAll(name)];

      expect(new Set([...first, ...other]).size).toBe(2 * keys.length);
      expect(again).toEqual(first);
      for (const [index, idempotencyKey] of keys.entries()) {
        expect(await app.queue.workflows.list({ name, idempotencyKey })).toMatchObject([{ runId: first[index] }]);
      }
    });

    it('takes a number as its digits, in enqueue() too', async () => {
      const name = task(echo);

      const first = await app.queue.enqueue(name, [], { idempotencyKey: 42 });

      expect((await app.queue.enqueue(name, [], { idempotencyKey: '42' })).runId).toBe(first.runId);
    });
  });

  describe('with delayMs', () => {
    const now = () => task(() => Date.now());

    it.each([
      ['a step', () => define().step('only', now())],
      ['a fan-out', () => define().fanOut('each', { task: now() })],
      ['a fan-out of workflows', () => define().fanOut('each', { workflow: define().step('only', now()) })],
    ])('starts %s no sooner', async (_, workflow) => {
      const before = Date.now();

      const started = await resultOf(workflow().submit({ input: [1], delayMs: 200 }));

      expect(Number(started) - before).toBeGreaterThanOrEqual(199);
    });

    it('starts the fan-in of an empty fan-out no sooner', async () => {
      const workflow = define().fanOut('each', { task: now() }).fanIn('collect', { after: 'each', task: now() });
      const before = Date.now();

      expect((await resultOf(workflow.submit({ input: [], delayMs: 200 }))) - before).toBeGreaterThanOrEqual(199);
    });

    it('may be months, and holds no other run back, not even of a lower priority', async () => {
      const name = task(echo);
      const delayed = await app.queue.enqueue(name, [], { delayMs: 90 * 24 * 3_600_000, priority: 9 });

      expect(await resultOf(app.queue.enqueue(name, ['now']))).toBe('now');

      expect(await delayed.nodes()).toMatchObject([{ status: 'pending', attempts: 0, waitingReason: undefined }]);
    });
  });

  describe("with the manager of the module's own DataSource", () => {
    it('commits and rolls back with the transaction', async () => {
      const name = task(echo);
      const rolledBack = app.dataSource.transaction(async (manager) => {
        await app.queue.enqueue(name, ['lost'], { manager });
        throw new Error('changed my mind');
      });
      await expect(rolledBack).rejects.toThrow('changed my mind');

      const committed = app.dataSource.transaction((manager) => app.queue.enqueue(name, ['kept'], { manager }));

      expect(await resultOf(committed)).toBe('kept');
      expect(await app.queue.workflows.list({ name })).toHaveLength(1);
    });
  });
});

describeOnServers("a submit in the app's own transaction", {}, (app) => {
  const { task, define } = app;
  let own: DataSource;

  beforeAll(async () => {
    own = await new DataSource({ type: 'postgres', url: app.storage.database!.url }).initialize();
    await own.query(`CREATE TABLE ${app.schema}.orders (id int PRIMARY KEY)`);
  });
  afterAll(() => own.destroy());

  const insertOrder = (manager: EntityManager, id) =>
    manager.query(`INSERT INTO ${app.schema}.orders VALUES ($1)`, [id]);
  const findOrder = (id) => own.query(`SELECT id FROM ${app.schema}.orders WHERE id = $1`, [id]);
  const totalling = (name?) =>
    define(name)
      .fanOut('each', { task: task(echo) })
      .fanIn('total', { after: 'each', task: task(sum) });

  it('starts only after the commit, sees its rows, and holds up no other run meanwhile', async () => {
    const name = task(findOrder);

    const submitted = own.transaction(async (manager) => {
      const handle = await app.queue.enqueue(name, [1], { manager });
      expect(await resultOf(totalling().submit({ input: [1, 2] }))).toBe(3);
      expect(await app.queue.workflows.list({ name })).toEqual([]);
      await insertOrder(manager, 1);
      return handle;
    });

    expect(await resultOf(submitted)).toEqual([{ id: 1 }]);
  });

  it('leaves nothing after a rollback, not even its key', async () => {
    const workflow = totalling();
    const runner = own.createQueryRunner();
    await runner.startTransaction();
    const handle = await workflow.submit({ input: range(100_000), idempotencyKey: 'k', manager: runner.manager });

    await runner.rollbackTransaction();
    await runner.release();

    await expect(handle.wait()).rejects.toMatchObject({ code: 'RUN_NOT_FOUND' });
    expect(await own.query(`SELECT 1 FROM ${app.schema}.payloads WHERE root_id = $1`, [handle.runId])).toEqual([]);
    expect(await resultOf(workflow.submit({ input: [5], idempotencyKey: 'k' }))).toBe(5);
  });

  it('follows a savepoint that is rolled back', async () => {
    const name = task(echo);

    const kept = own.transaction(async (manager) => {
      const nested = manager.transaction(async (inner) => {
        await app.queue.enqueue(name, ['lost'], { manager: inner });
        throw new Error('not this one');
      });
      await expect(nested).rejects.toThrow('not this one');
      return app.queue.enqueue(name, ['kept'], { manager });
    });

    expect(await resultOf(kept)).toBe('kept');
    expect(await app.queue.workflows.list({ name })).toHaveLength(1);
  });

  it.each(['READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE'] as const)(
    'takes several runs of any shape at once under %s',
    async (isolation) => {
      const nested = define().fanOut('groups', { workflow: totalling() });

      const handles = await own.transaction(isolation, (manager) =>
        Promise.all([
          totalling().submit({ input: [1, 2], manager }),
          nested.submit({ input: [[3], [4, 5]], manager }),
          nested.submit({ input: [], manager }),
        ]),
      );

      expect(await Promise.all(handles.map(async (handle) => (await handle.wait()).result))).toEqual([3, [3, 9], []]);
    },
  );

  it("leaves the transaction's settings as they were", async () => {
    const settings = (manager) =>
      manager.query(`SELECT name, setting FROM pg_settings WHERE name ~ 'timeout|search_path|^enable_|^jit|commit$'`);

    await own.transaction(async (manager) => {
      const before = await settings(manager);
      await totalling().submit({ input: [1], manager });
      expect(await settings(manager)).toEqual(before);
    });
  });

  it('shares a key with other transactions, and a repeat does not spoil them', async () => {
    const workflow = totalling();

    const handles = await Promise.all(
      [10, 11, 12].map((id) =>
        own.transaction(async (manager) => {
          const handle = await workflow.submit({ input: [1], idempotencyKey: 'k', manager });
          await insertOrder(manager, id);
          return handle;
        }),
      ),
    );

    expect(new Set(handles.map(({ runId }) => runId)).size).toBe(1);
    expect((await Promise.all([10, 11, 12].map(findOrder))).flat()).toHaveLength(3);
  });

  it("passes a serialisation failure on, for the app's own retry", async () => {
    const workflow = totalling();

    const stale = own.transaction('REPEATABLE READ', async (manager) => {
      await manager.query('SELECT 1');
      await workflow.submit({ input: [1], idempotencyKey: 'k' });
      await workflow.submit({ input: [1], idempotencyKey: 'k', manager });
    });

    await expect(stale).rejects.toMatchObject({ code: '40001' });
  });

  it('holds up no other submit while a repeat of its key waits for the commit', async () => {
    const workflow = totalling();
    let repeat;

    const first = await own.transaction(async (manager) => {
      const handle = await workflow.submit({ input: [1], idempotencyKey: 'k', manager });
      repeat = workflow.submit({ input: [2], idempotencyKey: 'k' });
      expect(await resultOf(workflow.submit({ input: [3] }))).toBe(3);
      return handle;
    });

    expect((await repeat).runId).toBe(first.runId);
  });

  it('is an ordinary submit with a manager that is in no transaction', async () => {
    expect((await finish(totalling().submit({ input: [4], manager: own.manager }))).run.result).toBe(4);
  });
});
