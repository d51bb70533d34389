import { atMost, figure, formatNumber } from '../suite/figures.mjs';
import { defineFanOut, runChecked } from '../suite/runs.mjs';

const RESULT_BYTES = 100_000;

export const streamMemory = {
  title: 'a streaming fan-in over 1 GB of results, in a worker of its own',
  async *measure({ deploy, size }) {
    const deployment = deploy();
    const reader = await deployment.remote({ tracker: false, worker: { queues: { 'fan-in': {} } } });
    const collect = { task: 'collectStream', stream: true, args: [RESULT_BYTES], queue: 'fan-in' };
    const workflow = defineFanOut(await deployment.local(), { collect });
    const width = size(10_000, 100);
    const megabytes = (width * RESULT_BYTES) / 1e6;
    yield figure('memory before', (await reader('usage')).peakRssMb, 'MB');

    const handle = await runChecked(workflow, { width, bytes: RESULT_BYTES });
    const [{ startedAt, completedAt }] = await handle.nodes({ step: 'collect' });
    yield figure(
      `peak memory, reading ${formatNumber(megabytes)} MB`,
      (await reader('usage')).peakRssMb,
      'MB',
      atMost(300),
    );
    yield figure('reading', (1000 * megabytes) / (completedAt - startedAt), 'MB/s');
  },
};
