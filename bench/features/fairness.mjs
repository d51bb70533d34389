// What a huge backlog does to other runs, and how quickly it can be stopped and restarted.
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../test/support/until.js';
import { TRACKER_ONLY, workerOnly } from '../suite/deployment.mjs';
import { atLeast, atMost, figure, formatNumber } from '../suite/figures.mjs';
import {
  cancelChecked,
  defineFanOut,
  defineTimed,
  runChecked,
  runTimed,
  submitUnderWay,
  warmedUp,
} from '../suite/runs.mjs';
import { meanOverlap, median, medianTime, now, takingTurns, timeOf, timesOf } from '../suite/timing.mjs';
import { CONCURRENCY } from '../workloads.mjs';

const BACKLOG = { width: 50_000, waitMs: 20 };
/** With no start for this long, dispatch has stopped. */
const QUIET_MS = 1_000;

export const behindBacklog = {
  title: 'a three-child run behind a 50,000-child run of 20 ms jobs',
  async *measure({ deploy, size }) {
    const workflow = defineFanOut(await warmedUp(await deploy().local()));
    const backlog = await submitUnderWay(workflow, BACKLOG);
    const times = await timesOf(size(7, 2), () => runChecked(workflow, { ...BACKLOG, width: 3 }));
    await cancelChecked(backlog);
    yield figure('median', median(times), 'ms');
    yield figure('slowest', Math.max(...times), 'ms', atMost(1_000));
  },
};

export const overtaking = {
  title: 'a run of 20 ms jobs behind that backlog, at the same priority and at a higher one',
  async *measure({ deploy, size }) {
    const queue = await warmedUp(await deploy().local());
    for (const priority of [0, 1]) {
      const backlog = await submitUnderWay(defineFanOut(queue), BACKLOG);
      const submittedAt = now();
      const spans = await runTimed(defineTimed(queue), { ...BACKLOG, width: size(8_000, 500) }, { priority });
      await cancelChecked(backlog);
      const share = (100 * meanOverlap(spans)) / CONCURRENCY;
      yield figure(`priority ${priority}: until its first child starts`, spans[0].start - submittedAt, 'ms');
      // Equal runs get half each at most.
      yield figure(`priority ${priority}: its share of the slots`, share, '%', priority ? atLeast(75) : undefined);
    }
  },
};

export const besideCapped = {
  title: 'a three-child run beside a capped fan-out with a million waiting children',
  async *measure({ deploy, size }) {
    const [alone, beside] = [await warmedUp(await deploy().local()), await warmedUp(await deploy().local())];
    // A task of its own, or the small run's children would be sent one by one for being thought slow.
    const capped = defineFanOut(beside, { each: { task: 'timed', concurrency: 2 } });
    const backlog = await submitUnderWay(capped, { width: size(1_000_000, 5_000), waitMs: 100 });
    const latencyOn = (queue) => () => medianTime(size(50, 5), () => runChecked(defineFanOut(queue), { width: 3 }));
    const [base, ms] = await takingTurns(3, [latencyOn(alone), latencyOn(beside)]);
    await cancelChecked(backlog);
    yield figure(`${formatNumber(ms)} ms against ${formatNumber(base)} alone`, ms / base, 'times', atMost(1.2));
  },
};

export const cancelAndRetry = {
  title: 'cancel() and retry() on a run of 20 ms jobs, with the worker in another process',
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const worker = await deployment.remote(workerOnly());
    const workflow = defineTimed(await warmedUp(await deployment.local(TRACKER_ONLY)));

    for (const width of [10_000, size(1_000_000, 20_000)]) {
      const handle = await submitUnderWay(workflow, { ...BACKLOG, width });
      const wide = `${formatNumber(width)} wide`;

      const cancelledAt = now();
      yield figure(`${wide}: until cancel() resolves`, await timeOf(() => handle.cancel()), 'ms');
      const stopMs = Math.max(0, (await lastStartOn(worker)) - cancelledAt);
      yield figure(`${wide}: until the last job starts`, stopMs, 'ms', atMost(1_000));
      await handle.wait();

      const retriedAt = now();
      yield figure(`${wide}: until retry() resolves`, await timeOf(() => handle.retry()), 'ms');
      const restartedAt = await until(async () => (await worker('takeStarts'))[0]);
      yield figure(`${wide}: until the first job starts again`, restartedAt - retriedAt, 'ms', atMost(1_000));
      await cancelChecked(handle);
    }
  },
};

async function lastStartOn(worker) {
  let last;
  for (let starts; (starts = await worker('takeStarts')).length > 0; await sleep(QUIET_MS)) last = starts.at(-1);
  return last;
}
