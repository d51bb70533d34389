import { setTimeout as sleep } from 'node:timers/promises';
import { allRoles, CLIENT_ONLY, workerOnly } from '../suite/deployment.mjs';
import { atMost, figure, formatNumber } from '../suite/figures.mjs';
import { checkResult, defineFanOut, isUnderWay, runChecked, warmedUp } from '../suite/runs.mjs';
import { median, now, timeOf } from '../suite/timing.mjs';

const PROBE_GAP_MS = 50;

export const million = {
  title: 'a million children against 100,000, on one process in all roles',
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const replica = await deployment.remote(allRoles());
    const workflow = defineFanOut(await warmedUp(await deployment.local(CLIENT_ONLY)));
    const [narrow, wide] = [size(100_000, 1_000), size(1_000_000, 10_000)];

    const samples = [];
    while (samples.length < 3) samples.push((await runProbed(workflow, narrow)).microsecondsPerChild);
    yield figure(`${formatNumber(narrow)} wide, for each child`, median(samples), 'µs');
    yield figure(`${formatNumber(narrow)} wide, peak memory`, (await replica('usage')).peakRssMb, 'MB');

    const { microsecondsPerChild, slowestProbeMs } = await runProbed(workflow, wide);
    yield figure(`${formatNumber(wide)} wide, for each child`, microsecondsPerChild, 'µs');
    yield figure(`${formatNumber(wide)} wide, peak memory`, (await replica('usage')).peakRssMb, 'MB', atMost(768));
    yield figure('cost of a child, wide against narrow', microsecondsPerChild / median(samples), 'times', atMost(1.3));
    yield figure('the slowest three-child run during the expansion', slowestProbeMs, 'ms', atMost(1_000));
  },
};

/** Runs a wide run, and small ones beside it until it has expanded. */
async function runProbed(workflow, width) {
  const start = now();
  const handle = await workflow.submit({ input: { width } });
  const probes = [];
  do {
    probes.push(await timeOf(() => runChecked(workflow, { width: 3 })));
    await sleep(PROBE_GAP_MS);
  } while (!(await isUnderWay(handle)) && (await handle.status()).state === 'running');
  await checkResult(handle, width);
  return { microsecondsPerChild: (1000 * (now() - start)) / width, slowestProbeMs: Math.max(...probes) };
}

export const workerMemory = {
  title: 'the peak memory of a worker-only replica',
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const worker = await deployment.remote(workerOnly());
    const queue = await deployment.local({ worker: { queues: { ends: {} } } });
    const peak = async () => (await worker('usage')).peakRssMb;
    yield figure('after boot', await peak(), 'MB');

    const [wide, narrow] = [size(1_000_000, 10_000), size(100_000, 1_000)];
    await runChecked(defineFanOut(queue, { list: { queue: 'ends' }, collect: { queue: 'ends' } }), { width: wide });
    yield figure(`running ${formatNumber(wide)} children`, await peak(), 'MB', atMost(200));

    // These two handlers hold every item or result themselves.
    await runChecked(defineFanOut(queue), { width: narrow });
    yield figure(`then also the source and fan-in of ${formatNumber(narrow)}`, await peak(), 'MB', atMost(200));
  },
};
