// Caps and rate limits, across a tracker and several workers that each have a process of their own.
import assert from 'node:assert/strict';
import { TRACKER_ONLY, workerOnly } from '../suite/deployment.mjs';
import { atLeast, atMost, figure, formatNumber } from '../suite/figures.mjs';
import { defineTimed, runTimed, warmedUp } from '../suite/runs.mjs';
import { meanOverlap, peakOverlap } from '../suite/timing.mjs';

const WORKERS = 3;
const CAP = 20;
const RATES = [
  { max: 10, perMs: 1_000 },
  { max: 20, perMs: 100 },
  { max: 100, perMs: 1_000 },
  { max: 1_000, perMs: 1_000 },
];

export const capUse = {
  title: `how much of a concurrency of ${CAP} is used, across ${WORKERS} workers`,
  async *measure({ deploy, size }) {
    const deployment = deploy();
    await deployment.remotes(WORKERS, workerOnly(CAP));
    const workflow = defineTimed(await warmedUp(await deployment.local(TRACKER_ONLY)), { concurrency: CAP });

    for (const waitMs of [5, 20, 100, 500]) {
      const spans = await runTimed(workflow, { width: (CAP * size(3_000, 500)) / waitMs, waitMs });
      assert.ok(peakOverlap(spans) <= CAP, `${peakOverlap(spans)} children ran at once`);
      yield figure(`${waitMs} ms jobs`, (100 * meanOverlap(spans)) / CAP, '%', atLeast(90));
    }
  },
};

export const rateUse = {
  title: `how much of a rateLimit is used, across ${WORKERS} workers`,
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const limited = RATES.map((rateLimit, position) => [`limited-${position}`, { concurrency: 20, rateLimit }]);
    await deployment.remotes(WORKERS, { tracker: false, worker: { queues: Object.fromEntries(limited) } });
    const queue = await deployment.local({ worker: { queues: { default: {} } } });

    for (const [name, { rateLimit }] of limited) {
      const { max, perMs } = rateLimit;
      const width = max * (1 + size(3_000, 1_000) / perMs);
      const spans = await runTimed(defineTimed(queue, { queue: name }), { width, waitMs: 5 });
      const starts = spans.map(({ start }) => start).sort((a, b) => a - b);
      // At exactly the rate, each start comes one period after the start that is `max` before it.
      const periods = starts.slice(max).map((start, position) => start - starts[position]);
      const meanPeriod = periods.reduce((sum, period) => sum + period) / periods.length;
      const label = `${formatNumber(max)} in ${formatNumber(perMs)} ms`;
      yield figure(label, (100 * perMs) / meanPeriod, '%', atLeast(90));
      yield figure(`${label}: the most starts in any period`, mostWithin(starts, perMs), 'starts', atMost(max));
    }
  },
};

function mostWithin(sortedTimes, ms) {
  let first = 0;
  return sortedTimes.reduce((most, time, last) => {
    while (time - sortedTimes[first] >= ms) first++;
    return Math.max(most, last - first + 1);
  }, 0);
}
