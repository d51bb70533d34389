// Workers and trackers that each have a process of their own.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../test/support/until.js';
import { CLIENT_ONLY, TRACKER_ONLY, workerOnly } from '../suite/deployment.mjs';
import { atLeast, atMost, figure, formatNumber } from '../suite/figures.mjs';
import { cancelChecked, defineTimed, measureWorkload, resultOf, runTimed, warmedUp } from '../suite/runs.mjs';
import { meanOverlap, now, takingTurns } from '../suite/timing.mjs';
import { CONCURRENCY, workloads } from '../workloads.mjs';
import { compareSpeeds } from './speeds.mjs';

const SLOTS = 10;

export const slotUse = {
  title: `busy slots, with 20 ms jobs on workers of ${SLOTS} slots`,
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const workflow = defineTimed(await deployment.local(TRACKER_ONLY));
    const waitMs = 20;
    let workers = 0;
    for (const count of size([1, 2, 4, 8], [1, 2])) {
      workers += (await deployment.remotes(count - workers, workerOnly(SLOTS))).length;
      const runFor = (ms) => runTimed(workflow, { width: (count * SLOTS * ms) / waitMs, waitMs });
      await runFor(size(500, 100));
      const [busy] = await takingTurns(size(3, 1), [async () => meanOverlap(await runFor(size(3_000, 300)))]);
      yield figure(`${count} x ${SLOTS} slots`, (100 * busy) / (count * SLOTS), '%', atLeast(90));
    }
  },
};

async function startFleet(deployment, { trackers, workers }) {
  await deployment.remotes(trackers, TRACKER_ONLY);
  await deployment.remotes(workers, workerOnly(CONCURRENCY / workers));
  return warmedUp(await deployment.local(CLIENT_ONLY));
}

export const threeTrackers = {
  title: 'three trackers against one, with two workers',
  async *measure({ deploy, size }) {
    const base = await startFleet(deploy(), { trackers: 1, workers: 2 });
    const other = await startFleet(deploy(), { trackers: 3, workers: 2 });
    // A sample of `wide` lasts a fraction of a second, and the first few run on code that is not yet optimised.
    yield* compareSpeeds({ base, other, rounds: size(21, 1), target: atLeast(100) });
  },
};

export const separateRoles = {
  title: 'submitter, tracker and worker in three processes, against all in one',
  async *measure({ deploy, size }) {
    const base = await warmedUp(await deploy().local());
    const other = await startFleet(deploy(), { trackers: 1, workers: 1 });
    yield* compareSpeeds({ base, other, rounds: size(3, 1) });
    const measures = [base, other].map((queue) => () => measureWorkload('latency', queue));
    const [together, apart] = await takingTurns(1, measures);
    const label = `latency: ${formatNumber(apart)} ${workloads.latency.unit} against ${formatNumber(together)}`;
    yield figure(label, apart / together, 'times');
  },
};

export const lateReplica = {
  title: `ten-second jobs, as many as two workers of ${SLOTS} slots can run at once`,
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const early = await deployment.remote(workerOnly(SLOTS));
    const late = await deployment.remote({ ...workerOnly(SLOTS), autoStart: false });
    const workflow = defineTimed(await warmedUp(await deployment.local(TRACKER_ONLY)));
    const input = { width: 2 * SLOTS, waitMs: size(10_000, 3_000) };

    const first = await workflow.submit({ input });
    await startsOn([early], SLOTS);
    await sleep(input.waitMs / 10);
    const joinedAt = now();
    await late('start');
    const starts = await startsOn([late], SLOTS);
    yield figure('a worker joins late: until its first job', starts[0] - joinedAt, 'ms', atMost(1_000));
    yield figure('a worker joins late: until all its slots are busy', starts.at(-1) - joinedAt, 'ms', atMost(1_000));
    assert.equal((await resultOf(first)).length, input.width);

    const submittedAt = now();
    const second = await workflow.submit({ input });
    const lastStart = (await startsOn([early, late], input.width)).at(-1);
    yield figure('both idle: until every job has started', lastStart - submittedAt, 'ms', atMost(1_000));
    await cancelChecked(second);
  },
};

async function startsOn(workers, count) {
  const starts = [];
  await until(async () => {
    for (const worker of workers) starts.push(...(await worker('takeStarts')));
    return starts.length >= count;
  });
  return starts.sort((a, b) => a - b);
}
