// Each feature against the plain fan-out, with children that do nothing, so that the engine is all there is to time.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { DataSource } from 'typeorm';
import { until } from '../../test/support/until.js';
import { allRoles } from '../suite/deployment.mjs';
import { atMost, figure, formatNumber } from '../suite/figures.mjs';
import { checkResult, defineFanOut, runChecked } from '../suite/runs.mjs';
import { now, takingTurns, timeOf } from '../suite/timing.mjs';
import { CONCURRENCY } from '../workloads.mjs';

const DELAY_MS = 10;

/** Makes the feature's `run(width)`, which resolves to the milliseconds that it took. */
const running = (stepOptions, submitOptions) => (queue) => {
  const workflow = defineFanOut(queue, stepOptions);
  return (width) => timeOf(() => runChecked(workflow, { width }, submitOptions));
};

const FEATURES = {
  cap: { title: 'concurrency of half the slots', prepare: running({ each: { concurrency: CONCURRENCY / 2 } }) },
  'rate-limit': {
    title: 'a rateLimit that is never reached',
    role: { worker: { queues: { default: { concurrency: CONCURRENCY, rateLimit: { max: 1e6, perMs: 1_000 } } } } },
    prepare: running(),
  },
  batches: {
    title: 'batchSize of 100, by the item',
    prepare: running({ each: { task: 'eachOfBatch', batchSize: 100 } }),
  },
  tolerance: {
    title: 'toleratedFailures, with one child in a hundred failing',
    prepare: running({ each: { task: 'eachOrFail', toleratedFailures: '10%' }, collect: { task: 'collectSettled' } }),
  },
  stream: { title: 'a streaming fan-in', prepare: running({ collect: { task: 'collectStream', stream: true } }) },
  'child-runs': {
    title: 'a child run of one step for each item',
    largeWidth: 5_000,
    hasTarget: false,
    prepare(queue) {
      const workflow = queue.workflows.define('child').step('each', 'each');
      return running({ each: { task: undefined, workflow } })(queue);
    },
  },
  conditions: {
    title: 'an "always" fan-in, and an "on_failure" step that is skipped',
    prepare(queue) {
      const workflow = defineFanOut(queue, { collect: { task: 'collectOutcome', condition: 'always' } }).step(
        'alert',
        'echo',
        { after: 'each', condition: 'on_failure' },
      );
      return async (width) => {
        const start = now();
        const handle = await workflow.submit({ input: { width } });
        // The run's own result is that of its last "on_success" step: the fan-out.
        assert.equal((await handle.wait()).state, 'completed');
        const ms = now() - start;
        assert.equal(await handle.result('collect'), width);
        assert.equal((await handle.nodes({ step: 'alert' }))[0].status, 'skipped');
        return ms;
      };
    },
  },
  priority: { title: 'a priority', prepare: running({}, { priority: 5 }) },
  idempotency: {
    title: 'an idempotencyKey',
    prepare: (queue) => async (width) => {
      const [workflow, options, start] = [defineFanOut(queue), { idempotencyKey: randomUUID() }, now()];
      const { runId } = await runChecked(workflow, { width }, options);
      const ms = now() - start;
      assert.equal((await workflow.submit(options)).runId, runId);
      return ms;
    },
  },
  delay: {
    title: 'a delayMs, less the delay itself',
    prepare(queue) {
      const run = running({}, { delayMs: DELAY_MS })(queue);
      return async (width) => {
        const ms = await run(width);
        assert.ok(ms >= DELAY_MS, 'the run must not start early');
        return ms - DELAY_MS;
      };
    },
  },
  manager: {
    title: "a submit in the caller's transaction",
    async prepare(queue, deployment) {
      const dataSource = await new DataSource({ type: 'postgres', url: process.env.DATABASE_URL }).initialize();
      deployment.onRemove(() => dataSource.destroy());
      const workflow = defineFanOut(queue);
      const submit = (width) => dataSource.transaction((manager) => workflow.submit({ input: { width }, manager }));
      return (width) => timeOf(async () => checkResult(await submit(width), width));
    },
  },
  progress: {
    title: 'progress() in every child, and onProgress',
    prepare(queue) {
      const workflow = defineFanOut(queue, { each: { task: 'eachWithProgress' } });
      return (width) =>
        timeOf(async () => {
          let last;
          await checkResult(await workflow.submit({ input: { width } }), width, {
            onProgress: (seen) => (last = seen),
          });
          assert.equal(last.completed, last.total);
        });
    },
  },
  retention: {
    title: 'retention, deleting as the runs go on',
    role: { ...allRoles(), retention: { completedMs: 200 } },
    // Long enough for deletions to fall inside a sample. The rest must not fall on the plain fan-out's.
    sampleMs: 1_500,
    settle: (queue) => until(async () => (await queue.workflows.list({ limit: 1 })).length === 0),
    prepare: running(),
  },
};

async function microsecondsPerChild(run, width, sampleMs) {
  let [ms, children] = [0, 0];
  for (; ms < sampleMs; children += width) ms += await run(width);
  return (1000 * ms) / children;
}

function costCase({ title, role, prepare, settle, largeWidth = 20_000, sampleMs = 250, hasTarget = true }) {
  async function* measure({ deploy, size }) {
    const plain = running()(await deploy().local());
    const deployment = deploy();
    const queue = await deployment.local(role);
    const featured = await prepare(queue, deployment);
    for (const run of [plain, featured]) await run(size(1_000, 10));

    for (const width of [10, size(largeWidth, 200)]) {
      const sample = (run) => microsecondsPerChild(run, width, size(sampleMs, 1));
      const [base, cost] = await takingTurns(size(3, 1), [
        () => sample(plain),
        () => sample(featured).finally(() => settle?.(queue)),
      ]);
      const label = `${formatNumber(width)} wide: ${formatNumber(cost)} µs a child against ${formatNumber(base)}`;
      yield figure(label, cost / base, 'times', hasTarget ? atMost(2) : undefined);
    }
  }
  return { title: `the cost of ${title}`, measure };
}

export const costCases = Object.fromEntries(Object.entries(FEATURES).map(([name, one]) => [name, costCase(one)]));
