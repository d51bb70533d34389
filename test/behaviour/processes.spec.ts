import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { embedded, startFlexiq } from '../support/apps.js';
import { forkScript } from '../support/fork.js';
import { until } from '../support/until.js';
import { eventually, range, resultOf, sorted, sum } from './probes.js';
import { describeOnServers } from './set-ups.js';

const sumOfSquares = (count) => sum(range(count).map((item) => item * item));

const children: ChildProcess[] = [];
afterEach(() => children.splice(0).forEach((child) => child.kill('SIGKILL')));

async function startProcess(options, env = {}) {
  const child = forkScript('test/behaviour/process.ts', { OPTIONS: JSON.stringify(options), ...env });
  children.push(child);
  const messages: any[] = [];
  child.on('message', (message) => messages.push(message));
  const exited = once(child, 'exit');
  await until(() => messages.some(({ ready }) => ready));
  return {
    started: () => messages.flatMap(({ started }) => started ?? []),
    attempts: () => messages.flatMap(({ attempt }) => attempt ?? []),
    submit(request): Promise<string> {
      child.send(request);
      return until(() => messages.find(({ runId }) => runId)?.runId);
    },
    stop: () => (child.disconnect(), exited),
    kill: () => (child.kill('SIGKILL'), exited),
  };
}

describeOnServers('separate processes', { worker: false, tracker: false }, (app) => {
  it('submit, track, work and read, with nothing kept in the submitter', async () => {
    const submitter = await startProcess({ ...app.storage, worker: false, tracker: false });
    const runId = await submitter.submit({ count: 3_000 });
    await submitter.kill();

    const workers = await Promise.all(range(2).map(() => startProcess({ ...app.storage, tracker: false })));
    const trackers = await Promise.all(range(2).map(() => startProcess({ ...app.storage, worker: false })));

    expect(await app.queue.workflows.handle(runId).wait()).toMatchObject({
      state: 'completed',
      result: sumOfSquares(3_000),
    });
    await eventually(() => sorted(workers.flatMap(({ started }) => started())), range(3_000));
    expect(workers.map(({ started }) => started().length > 0)).toEqual([true, true]);
    expect(trackers.flatMap(({ started }) => started())).toEqual([]);
    await Promise.all([...workers, ...trackers].map(({ stop }) => stop()));
  });

  it('stream more results into a fan-in than its heap could hold', async () => {
    await app.replica({}, { inflate: () => 'x'.repeat(200_000) });
    const small = await startProcess({ ...app.storage, tracker: false }, { NODE_OPTIONS: '--max-old-space-size=120' });

    const workflow = app
      .define()
      .fanOut('each', { task: 'inflate' })
      .fanIn('weigh', { after: 'each', task: 'weigh', stream: true });

    expect(await resultOf(workflow.submit({ input: range(700) }))).toBe(140_000_000);
    await small.stop();
  });
});

describe('the embedded engine', () => {
  it('resumes an open run after a restart and after a SIGKILL, with no attempt spent and no result lost', async () => {
    const options = { ...embedded(), worker: { shutdownGraceMs: 0 } };

    const first = await startProcess(options, { HANG_FROM: '3' });
    const runId = await first.submit({ count: 10, concurrency: 1 });
    await eventually(first.started, [0, 1, 2, 3]);
    expect(await first.stop()).toEqual([0, null]);

    const second = await startProcess(options, { HANG_FROM: '4' });
    await eventually(second.started, [3, 4]);
    const justSubmitted = await second.submit({ count: 0 });
    await second.kill();

    const calls: number[] = [];
    const square = (item) => (calls.push(item), item * item);
    const { queue, close } = await startFlexiq(options, { list: range, square, total: sum });
    try {
      expect((await queue.workflows.handle(runId).wait()).result).toBe(sumOfSquares(10));
      expect((await queue.workflows.handle(justSubmitted).wait()).result).toBe(0);
      expect(calls.filter((item) => item !== 3)).toEqual([4, 5, 6, 7, 8, 9]);
      expect(second.attempts()).toEqual([1, 1]);
    } finally {
      await close();
    }
  });
});
