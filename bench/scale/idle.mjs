import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../test/support/until.js';
import { allRoles, CLIENT_ONLY, workerOnly } from '../suite/deployment.mjs';
import { atMost, figure, formatNumber } from '../suite/figures.mjs';

const HOUR_MS = 3_600_000;

export const idle = {
  title: 'replicas with nothing to do; BEGIN and COMMIT count as statements',
  async *measure({ deploy, size }) {
    const [quiet, awaited] = [deploy(), deploy()];
    const queue = await awaited.local(CLIENT_ONLY);
    const waits = size(10_000, 200);
    const enqueueLater = () => queue.enqueue('echo', [], { delayMs: HOUR_MS });
    const handles = await Promise.all(Array.from({ length: waits }, enqueueLater));

    const waiter = await awaited.remote(allRoles());
    await waiter(
      'waitFor',
      handles.map(({ runId }) => runId),
    );
    const replicas = [
      ['all roles', await quiet.remote(allRoles())],
      ['worker only', await quiet.remote(workerOnly())],
      [`all roles, with ${formatNumber(waits)} pending wait() calls`, waiter],
    ];

    const usages = () => Promise.all(replicas.map(([, replica]) => replica('usage')));
    await sleep(size(2_000, 200));
    const before = await usages();
    // Long enough to take in the poll behind that many waits.
    await sleep(size(22_000, 2_000));
    const after = await usages();

    for (const [position, [label]] of replicas.entries()) {
      const perMs = (field) =>
        (after[position][field] - before[position][field]) / (after[position].at - before[position].at);
      if (position === 0) assert.ok(perMs('statements') > 0, 'the sweep must show in the count');
      yield figure(label, 1000 * perMs('statements'), 'queries/s', atMost(5));
      yield figure(label, 100 * perMs('cpuMs'), '% of a core', atMost(1));
    }

    assert.equal(after.at(-1).pendingWaits, waits);
    await handles[0].cancel();
    await until(async () => (await waiter('usage')).pendingWaits === waits - 1);
  },
};
