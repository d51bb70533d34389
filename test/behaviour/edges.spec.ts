import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { NonRetryableError } from 'nestjs-flexiq';
import { echo, eventually, fail, finish, fulfilled, Gate, range, rejected, resultOf, statuses } from './probes.js';
import { describeEverywhere } from './set-ups.js';

function revokedProxy() {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  return proxy;
}

describeEverywhere('at the edges', { worker: { queues: { default: { concurrency: 2_000 } } } }, (app) => {
  const { task, define } = app;

  it('spreads child runs that need no job over several transactions, and ends them all', async () => {
    const workflow = define().fanOut('each', { workflow: define().fanOut('none', { task: task(echo) }) });
    const empties = range(4_000).map(() => []);
    expect(await resultOf(workflow.submit({ input: empties }))).toEqual(empties);
  });

  describe('a retry', () => {
    it('lets a clean-up run when a handler from before it is the last to return', async () => {
      const gate = new Gate();
      const check = task((item) => item || fail());
      const load = task(() => (gate.arrived.length === 0 ? gate.pass() : fail()));
      const handle = await define()
        .fanOut('check', { task: check, toleratedFailures: 1 })
        .step('load', load, { after: 'check' })
        .step('cleanUp', task(echo), { after: 'load', condition: 'always' })
        .submit({ input: [0, 1] });
      await gate.reachedBy(1);
      await handle.cancel();
      await handle.cancel();
      await handle.retry();
      await eventually(async () => (await statuses(handle)).load, 'failed');

      gate.open();
      expect((await handle.wait()).state).toBe('failed');
      expect((await statuses(handle)).cleanUp).toBe('completed');
    });

    it('never moves a result into the place of one that it has taken from a reader', async () => {
      const gate = new Gate();
      let retried = false;
      const each = task((item) => (item !== 1 ? item : retried ? gate.pass(item) : fail()));
      const { handle } = await finish(
        define()
          .fanOut('each', { task: each, toleratedFailures: 1 })
          .fanIn('all', { after: 'each', task: task(() => {}), stream: true })
          .submit({ input: range(4) }),
      );
      const [results] = (await handle.args('all')) as [AsyncIterable<unknown>];
      const seen: unknown[] = [];
      const read = async () => {
        for await (const result of results) seen.push(result);
      };
      await read();
      expect(seen.splice(0)).toEqual([fulfilled(0), rejected({ message: 'boom' }), fulfilled(2), fulfilled(3)]);

      retried = true;
      await handle.retry();
      await expect(read()).rejects.toMatchObject({ code: 'RUN_NOT_FOUND' });
      expect(seen).toEqual([fulfilled(0)]);
    });
  });

  describe('what a handler throws', () => {
    const failureOf = async (thrown: unknown, maxRetries = 0) => {
      const { handle, run } = await finish(
        app.queue.enqueue(
          task(() => Promise.reject(thrown)),
          [],
          { maxRetries },
        ),
      );
      return { state: run.state, message: run.error?.message, attempts: (await handle.nodes())[0]!.attempts };
    };

    it("spends an attempt when it is an app's own error with the code RETRY_AFTER", async () => {
      const thrown = Object.assign(new Error('slow down'), { code: 'RETRY_AFTER' });
      expect(await failureOf(thrown)).toEqual({ state: 'failed', message: 'slow down', attempts: 1 });
    });

    it('fails its node when reading it throws too', async () => {
      const thrown = {
        message: 'odd',
        get name() {
          throw this;
        },
      };
      expect(await failureOf(thrown)).toEqual({ state: 'failed', message: 'odd', attempts: 1 });
    });

    it('keeps its message and its meaning when its cause cannot be read', async () => {
      const thrown = new NonRetryableError('the reason', { cause: revokedProxy() });
      expect(await failureOf(thrown, 3)).toEqual({ state: 'failed', message: 'the reason', attempts: 1 });
    });
  });

  it("runs no handler in a submitter's asynchronous context", async () => {
    const tenant = new AsyncLocalStorage<string>();
    const name = task(() => tenant.getStore() ?? 'none');
    // Once the task is known, a job leaves with the very transaction that submits it.
    await resultOf(app.queue.enqueue(name));
    const submits = ['first', 'second'].map((id) => tenant.run(id, () => app.queue.enqueue(name)));
    expect(await Promise.all(submits.map(resultOf))).toEqual(['none', 'none']);
  });

  it('does not keep dispatching for a fan-out that is at its cap, in a queue with much room', async () => {
    const gate = new Gate();
    await define()
      .fanOut('each', { task: task(gate.pass), concurrency: 1 })
      .submit({ input: range(3) });
    await gate.reachedBy(1);
    const sql = `SELECT (last_value / increment_by)::int AS rounds FROM pg_sequences WHERE schemaname = $1`;
    const countRounds = async () => (await app.dataSource.query(sql, [app.schema]))[0].rounds;

    const [before, since] = [await countRounds(), performance.now()];
    await sleep(500);
    const rounds = (await countRounds()) - before;
    // The sweep looks about once a second.
    expect(rounds).toBeLessThan(5 + (performance.now() - since) / 500);
  });
});
