// The peers' three tasks, and variants of them for what the peers' workloads do not cover.
import { setTimeout as sleep } from 'node:timers/promises';
import { currentJob, NonRetryableError } from '../../dist/esm/index.js';
import { tasks as peerTasks } from '../workloads.mjs';
import { now } from './timing.mjs';

const { each, collect } = peerTasks;

export const ON_PURPOSE = 'This child fails on purpose.';
const failsOnPurpose = (index) => index % 100 === 0;

const starts = [];

/** When each `timed` job of this process has started, since the last call. */
export const takeStarts = () => starts.splice(0);

export const tasks = {
  ...peerTasks,
  echo: (value) => value,

  async timed({ index, waitMs }) {
    const start = now();
    starts.push(start);
    await sleep(waitMs, undefined, { signal: currentJob().signal });
    return { index, start, end: now() };
  },

  eachOfBatch: (items) => Promise.all(items.map(each)),
  eachOrFail(item) {
    if (failsOnPurpose(item.index)) throw new NonRetryableError(ON_PURPOSE);
    return each(item);
  },
  eachWithProgress(item) {
    currentJob().progress(0.5);
    return each(item);
  },

  collectOutcome: (outcome) => collect(outcome.value),
  collectSettled: (outcomes) =>
    outcomes.filter(({ status, value }, index) =>
      failsOnPurpose(index) ? status === 'rejected' : value.index === index,
    ).length,
  async collectStream(results, bytesEach = 0) {
    let [position, right] = [0, 0];
    for await (const { index, body } of results) if (index === position++ && body.length === bytesEach) right++;
    return right;
  },
};
