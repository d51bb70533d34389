import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { currentJob, FlexiqError, type NodeStatus, type Progress } from 'nestjs-flexiq';
import { until } from '../support/until.js';
import { echo, eventually, fail, finish, Gate, nodeOf, range, resultOf } from './probes.js';
import { describeEverywhere } from './set-ups.js';

const STATUSES: NodeStatus[] = ['pending', 'running', 'completed', 'failed', 'cancelled', 'skipped'];

describeEverywhere('reading a run', {}, (app) => {
  const { task, define } = app;

  describe('with wait()', () => {
    it('gives every caller the same run, before and after its end, by its id alone', async () => {
      const gate = new Gate();
      const handle = await app.queue.enqueue(task(gate.pass), [{ answer: 42 }]);
      const early = [handle.wait(), app.queue.workflows.handle(handle.runId).wait()];

      gate.open();
      const [first, second] = await Promise.all(early);

      expect(first).toMatchObject({ state: 'completed', result: { answer: 42 } });
      expect([second, await handle.wait()]).toEqual([first, first]);
      expect(await handle.status()).toEqual({ ...first, result: undefined });
      expect(JSON.parse(JSON.stringify(handle))).toEqual({ runId: handle.runId });
    });

    it('gives up at its timeout or signal, and the run goes on', async () => {
      const gate = new Gate();
      const handle = await app.queue.enqueue(task(gate.pass), ['done']);
      const patient = handle.wait();
      const controller = new AbortController();
      const abortable = handle.wait({ signal: controller.signal }).catch(echo);

      for (const timeoutMs of [0, 10])
        await expect(handle.wait({ timeoutMs })).rejects.toMatchObject({ code: 'WAIT_TIMEOUT' });
      controller.abort(new Error('client left'));
      expect(await abortable).toMatchObject({ message: 'client left' });
      await expect(handle.wait({ signal: controller.signal })).rejects.toThrow('client left');
      gate.open();

      expect((await patient).result).toBe('done');
    });

    it('reports progress as it grows, and last of all the end', async () => {
      const [list, last] = [new Gate(), new Gate()];
      const seen: Progress[] = [];
      const handle = await define()
        .step('list', task(list.pass))
        .fanOut('each', { after: 'list', task: task((item) => [echo, fail, last.pass][item]!()), toleratedFailures: 1 })
        .submit({ input: range(3) });
      const ended = handle.wait({ onProgress: (progress) => void seen.push(progress) });

      await eventually(() => seen.at(-1), { total: 2, completed: 0, failed: 0 });
      list.open();
      await eventually(() => seen.at(-1), { total: 5, completed: 2, failed: 1 });
      last.open();
      await ended;

      expect(seen.at(-1)).toEqual({ total: 5, completed: 4, failed: 1 });
    });

    it('is not ended by an onProgress that throws', async () => {
      const handle = await app.queue.enqueue(task(echo), [1]);

      expect((await handle.wait({ onProgress: () => fail() })).result).toBe(1);
    });
  });

  it.each([randomUUID(), 'not an id'])('that does not exist is an error from every method', async (runId) => {
    const handle = app.queue.workflows.handle(runId);

    for (const method of ['wait', 'status', 'nodes', 'result', 'args', 'cancel', 'retry']) {
      const error = await handle[method]().catch(echo);
      expect(error).toBeInstanceOf(FlexiqError);
      expect(error).toMatchObject({ code: 'RUN_NOT_FOUND', message: expect.stringContaining(runId) });
    }
  });

  it('names a node that it does not have, and the nearest that it has', async () => {
    const { handle } = await finish(
      define()
        .fanOut('process', { task: task(echo) })
        .submit({ input: [1] }),
    );

    const missing = (message) => ({ code: 'NODE_NOT_FOUND', message: expect.stringMatching(message) });
    await expect(handle.result('proces')).rejects.toMatchObject(missing(/"proces".*"process"/));
    await expect(handle.nodes({ step: 'proces' })).rejects.toMatchObject(missing(/"proces".*"process"/));
    await expect(handle.args('process[1]')).rejects.toMatchObject(missing(/"process\[1\]"/));
  });

  it("shows a running job's own progress", async () => {
    const [half, rest] = [new Gate(), new Gate()];
    const report = task(async () => {
      currentJob().progress(0.25);
      await half.pass();
      currentJob().progress(0.5);
      await rest.pass();
    });
    const handle = await define()
      .fanOut('each', { task: report })
      .submit({ input: [1] });
    const progress = async () => (await nodeOf(handle, 'each[0]')).progress;

    await eventually(progress, 0.25);
    expect(await nodeOf(handle, 'each[0]')).toMatchObject({
      status: 'running',
      attempts: 1,
      startedAt: expect.any(Date),
      completedAt: undefined,
    });
    expect(await handle.result()).toBeUndefined();
    half.open();
    await eventually(progress, 0.5);
    rest.open();
    await eventually(progress, 1);
  });

  describe('with nodes()', () => {
    async function expectPagesToMatch(handle, steps: string[]) {
      const all = await handle.nodes();
      for (const step of [undefined, ...steps]) {
        for (const status of [undefined, ...STATUSES]) {
          const matching = all.filter(
            (node) => (!step || node.nodeName.split('[')[0] === step) && (!status || node.status === status),
          );
          const pages: unknown[] = [];
          for (let offset = 0; offset <= matching.length; offset += 7) {
            pages.push(...(await handle.nodes({ step, status, offset, limit: 7 })));
          }
          expect({ step, status, pages }).toEqual({ step, status, pages: matching });
        }
      }
    }

    it('gives pages and filters that add up to the whole list, during a run and after a cancel', async () => {
      const gate = new Gate();
      // Too slow to be packed, so that the children start in order.
      const mixed = task(async (item) => {
        await sleep(250);
        return item % 4 === 1 ? fail() : item % 4 === 2 ? gate.passOrAbort(item) : item;
      });
      const limits = { concurrency: 3, toleratedFailures: '100%' } as const;
      const handle = await define()
        .step(
          'broken',
          task(() => fail()),
        )
        .fanOut('tasks', { task: mixed, ...limits })
        .fanOut('never', { after: 'broken', task: mixed })
        .fanOut('runs', { workflow: define().step('only', mixed), ...limits })
        .fanIn('collect', { after: 'runs', task: task(echo) })
        .submit({ input: range(16) });
      const letters = async (step) =>
        (await handle.nodes({ step, offset: 1 })).map(({ status }) => status.slice(0, 2)).join(' ');
      for (const step of ['tasks', 'runs']) {
        await eventually(() => letters(step), 'co fa ru co co fa ru co co fa ru pe pe pe pe pe');
      }

      await expectPagesToMatch(handle, ['tasks', 'runs']);
      await handle.cancel();
      for (const step of ['tasks', 'runs']) {
        await eventually(() => letters(step), 'co fa ca co co fa ca co co fa ca ca ca ca ca ca');
      }
      await expectPagesToMatch(handle, ['tasks', 'runs', 'never']);
    });

    it('gives all of a wide run in index order, unless it has a limit', async () => {
      const { handle } = await finish(
        define()
          .fanOut('each', { task: task(echo) })
          .submit({ input: range(1_500) }),
      );

      const names = (await handle.nodes()).map(({ nodeName }) => nodeName);

      expect(names).toEqual(['each', ...range(1_500).map((index) => `each[${index}]`)]);
      expect(await handle.nodes({ offset: 1_501 })).toEqual([]);
    });
  });

  describe('with list()', () => {
    it('gives the newest first, by name and state, in pages', async () => {
      const name = task((index) => (index % 3 ? index : fail()));
      const handles = await Promise.all(range(9).map((index) => app.queue.enqueue(name, [index])));
      await Promise.all(handles.map((handle) => handle.wait()));
      const ids = handles.map(({ runId }) => runId);
      const list = async (options) => (await app.queue.workflows.list(options)).map(({ runId }) => ids.indexOf(runId));

      expect(await list({ name })).toEqual([8, 7, 6, 5, 4, 3, 2, 1, 0]);
      expect(await list({ limit: 2 })).toEqual([8, 7]);
      expect(await list({ name, limit: 3, before: ids[7] })).toEqual([6, 5, 4]);
      expect(await list({ name, state: 'failed' })).toEqual([6, 3, 0]);
      expect(await list({ name, state: 'failed', before: ids[5] })).toEqual([3, 0]);
      expect(await list({ name, state: 'running' })).toEqual([]);
      expect(await app.queue.workflows.list({ limit: 1 })).toEqual([await handles[8]!.status()]);
    });
  });

  describe('that waits', () => {
    it('for a task says so, in the log once, and goes on when the task comes', async () => {
      const name = app.unique('late');
      const handle = await define()
        .fanOut('each', { task: name })
        .submit({ input: range(2) });
      const logged = () => app.logs.filter((line) => line.includes(name));

      const waitingReason = `No live worker on the queue "default" has the task "${name}".`;
      expect(await handle.nodes({ offset: 1 })).toMatchObject(Array(2).fill({ status: 'pending', waitingReason }));
      expect(await resultOf(app.queue.enqueue(task(echo), ['not held up']))).toBe('not held up');
      await until(() => logged().length > 0);
      app.queue.task(name, echo);

      expect((await handle.wait()).result).toEqual([0, 1]);
      expect(await nodeOf(handle, 'each[0]')).toMatchObject({ attempts: 1, waitingReason: undefined });
      expect(logged()).toEqual([expect.stringContaining(waitingReason)]);
    });

    it('for a task of its child runs says so on its own nodes', async () => {
      const handle = await define()
        .fanOut('each', { workflow: define().step('only', 'missing') })
        .submit({ input: [1] });

      const waitingReason = 'No live worker on the queue "default" has the task "missing".';
      expect(await nodeOf(handle, 'each')).toMatchObject({ waitingReason });
    });

    it('for a queue says so, and goes on when a task names that queue', async () => {
      const queue = app.unique('queue');
      const handle = await app.queue.enqueue(task(echo), ['served'], { queue });

      expect(await handle.nodes()).toMatchObject([{ waitingReason: `No live worker serves the queue "${queue}".` }]);
      expect(await app.backlog(queue)).toEqual({ waiting: 1, running: 0 });
      task(echo, { queue });

      expect((await handle.wait()).result).toBe('served');
    });

    it('for a slot gives no reason, and shows in the backlog view', async () => {
      const gate = new Gate();
      const handle = await define()
        .fanOut('each', { task: task(gate.pass) })
        .submit({ input: range(500) });

      await eventually(() => app.backlog('default'), { waiting: 490, running: 10 });
      expect(gate.arrived).toHaveLength(10);
      expect(await handle.nodes({ status: 'running' })).toHaveLength(11);
      expect(await nodeOf(handle, 'each[499]')).toMatchObject({ status: 'pending', waitingReason: undefined });
      gate.open();
      await handle.wait();

      expect(await app.backlog('default')).toEqual({ waiting: 0, running: 0 });
    });
  });
});
