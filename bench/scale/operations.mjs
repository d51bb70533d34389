// The rest of the API, small and large. Times are medians.
import assert from 'node:assert/strict';
import { CLIENT_ONLY } from '../suite/deployment.mjs';
import { figure, formatNumber, timed } from '../suite/figures.mjs';
import { defineFanOut, runChecked } from '../suite/runs.mjs';
import { timeOf } from '../suite/timing.mjs';
import { copyRun, vacuum } from './copies.mjs';

const numbers = (length) => Array.from({ length }, (_, index) => index);
const overInput = (queue) => queue.workflows.define('waiting').fanOut('each', { task: 'echo' });

async function waitingIn(database) {
  return Number((await database.query('SELECT sum(waiting) FROM backlog')).rows[0].sum);
}

export const submitting = {
  title: 'submit(), enqueue(), cancel() and retry(), with no worker to start the runs',
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const queue = await deployment.local(CLIENT_ONLY);
    const database = await deployment.connect();

    for (const [width, count] of [
      [10, size(100, 5)],
      [size(1_000_000, 1_000), 3],
    ]) {
      const [input, handles, items] = [numbers(width), [], `${formatNumber(width)} items`];
      const eachHandle = (work) => {
        const left = [...handles];
        return () => work(left.pop());
      };
      const before = await waitingIn(database);
      yield timed(`submit(), ${items}`, count, async () => handles.push(await overInput(queue).submit({ input })));
      yield timed(
        `cancel(), ${items}`,
        count,
        eachHandle((handle) => handle.cancel()),
      );
      assert.equal(await waitingIn(database), before);
      yield timed(
        `retry(), ${items}`,
        count,
        eachHandle((handle) => handle.retry()),
      );
      yield timed(`enqueue(), an argument of ${items}`, count, () => queue.enqueue('echo', [input]));
      assert.equal(await waitingIn(database), before + count * (width + 1));
    }

    const [before, count] = [await waitingIn(database), size(10_000, 100)];
    const ms = await timeOf(() => Promise.all(numbers(count).map((index) => queue.enqueue('echo', [index]))));
    assert.equal(await waitingIn(database), before + count);
    yield figure(`enqueue(), ${formatNumber(count)} at once`, (1000 * count) / ms, 'runs/s');
  },
};

export const reading = {
  title: 'status(), nodes() and list()',
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const queue = await deployment.local();
    const rows = (label, count, length, read) =>
      timed(label, count, async () => assert.equal((await read()).length, length));

    for (const width of [10, size(100_000, 1_000)]) {
      const handle = await runChecked(defineFanOut(queue), { width });
      const [wide, all] = [`${formatNumber(width)} wide`, width + 3];
      yield timed(`status(), ${wide}`, 21, async () => assert.equal((await handle.status()).state, 'completed'));
      yield rows(`nodes(), ${wide}: the first ten`, 21, 10, () => handle.nodes({ limit: 10 }));
      yield rows(`nodes(), ${wide}: the last ten`, 7, 10, () => handle.nodes({ offset: all - 10, limit: 10 }));
      yield rows(`nodes(), ${wide}: the failed ones`, 7, 0, () => handle.nodes({ status: 'failed' }));
      yield rows(`nodes(), ${wide}: all`, 3, all, () => handle.nodes());
    }

    const database = await deployment.connect();
    for (const copies of [100, size(100_000, 1_000)]) {
      await copyRun(database, (await runChecked(defineFanOut(queue), { width: 1 })).runId, copies);
      await vacuum(database);
      const stored = `${formatNumber(copies)} runs`;
      yield rows(`list(), ${stored}: a page`, 21, 50, () => queue.workflows.list());
      yield rows(`list(), ${stored}: by name`, 21, 50, () => queue.workflows.list({ name: 'bench' }));
      yield rows(`list(), ${stored}: the failed ones`, 21, 0, () => queue.workflows.list({ state: 'failed' }));
    }
  },
};

export const backlogView = {
  title: 'reading the backlog view',
  async *measure({ deploy, size }) {
    const jobs = size(1_000_000, 10_000);
    for (const width of [jobs, 100]) {
      const deployment = deploy();
      const workflow = overInput(await deployment.local(CLIENT_ONLY));
      await Promise.all(numbers(jobs / width).map(() => workflow.submit({ input: numbers(width) })));
      const database = await deployment.connect();
      const label = `${formatNumber(jobs)} waiting jobs, in runs of ${formatNumber(width)}`;
      yield timed(label, 11, async () => assert.equal(await waitingIn(database), jobs));
    }
  },
};
