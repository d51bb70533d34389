import { setTimeout as sleep } from 'node:timers/promises';
import { currentJob } from 'nestjs-flexiq';
import { until } from '../support/until.js';

const double = (item) => 2 * item;

function blockFor(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** The tasks of a replica. Each notes its start in the journal, which is also where a test opens the gate. */
export function createTasks(journal, replica, overrides = {}) {
  function note(event, details?) {
    const { runId, nodeName, attempt } = currentJob();
    journal.write({ event, replica, runId, nodeName, attempt, ...details });
  }

  async function reachGate() {
    const { signal } = currentJob();
    await until(() => signal.aborted || journal.read({ event: 'gate' }).length > 0, { timeoutMs: Infinity });
    if (signal.aborted) note('abort', { code: signal.reason.code });
    signal.throwIfAborted();
  }

  const tasks = {
    list: (width) => Array.from({ length: width }, (_, index) => index),
    collect: (results) => results,
    cleanUp: () => 'clean',
    double,
    doubleSlowly: (item, ms) => sleep(ms, double(item)),
    doubleAtGate: (item) => reachGate().then(() => double(item)),
    async doubleOrCrash(item, fatalItem) {
      // Long enough for its neighbours to be running too.
      await sleep(item === fatalItem ? 20 : 100);
      if (item === fatalItem) process.kill(process.pid, 'SIGKILL');
      return double(item);
    },
    block(ms) {
      blockFor(ms);
      return replica;
    },
    blockAndThrow(ms) {
      blockFor(ms);
      throw new Error('no use');
    },
    ...overrides,
  };

  return Object.fromEntries(
    Object.entries(tasks)
      .filter(([, definition]) => definition)
      .map(([task, definition]) => {
        const [handler, options]: any[] = [definition].flat();
        const noted = (...args) => (note('start', { task }), handler(...args));
        return [task, [noted, options]];
      }),
  );
}

/** A fan-out of `task` over the numbers below the run's input. The run's result is that of the children. */
export function fanOutOf(queue, task, options = {}) {
  return queue.workflows
    .define(task)
    .step('list', 'list')
    .fanOut('each', { after: 'list', task, ...options })
    .fanIn('collect', { after: 'each', task: 'collect' });
}
