// The benchmark's workflow, and ways to run it that check what comes back.
import assert from 'node:assert/strict';
import { until } from '../../test/support/until.js';
import { workloads } from '../workloads.mjs';

/** Only a hang should reach this. */
const TIMEOUT_MS = 300_000;

/** The peers' three steps, each with any options over its own. Its input is that of the `list` task. */
export function defineFanOut(queue, { list, each, collect } = {}) {
  return queue.workflows
    .define('bench')
    .step('list', 'list', list)
    .fanOut('each', { after: 'list', task: 'each', ...each })
    .fanIn('collect', { after: 'each', task: 'collect', ...collect });
}

/** The same, but its result says when each child started and ended. */
export const defineTimed = (queue, each) =>
  defineFanOut(queue, { each: { task: 'timed', ...each }, collect: { task: 'echo' } });

export async function resultOf(handle, waitOptions) {
  const run = await handle.wait({ timeoutMs: TIMEOUT_MS, ...waitOptions });
  assert.equal(run.state, 'completed', run.error?.message);
  return run.result;
}

export async function checkResult(handle, width, waitOptions) {
  assert.equal(await resultOf(handle, waitOptions), width, 'the fan-in must see every result, in item order');
  return handle;
}

export async function runChecked(workflow, input, options) {
  return checkResult(await workflow.submit({ input, ...options }), input.width);
}

export async function runTimed(workflow, input, options) {
  const spans = await resultOf(await workflow.submit({ input, ...options }));
  assert.equal(spans.filter(({ index }, position) => index === position).length, input.width);
  return spans;
}

/** Whether a run has expanded, and a child has completed. */
export const isUnderWay = async (handle) => (await handle.status()).progress.completed > 1;

export async function submitUnderWay(workflow, input) {
  const handle = await workflow.submit({ input });
  await until(() => isUnderWay(handle), { timeoutMs: TIMEOUT_MS });
  return handle;
}

/** Cancels a run that was there as a backlog, and must have lasted. */
export async function cancelChecked(handle) {
  await handle.cancel();
  assert.equal((await handle.wait({ timeoutMs: TIMEOUT_MS })).state, 'cancelled');
}

/** Measures one of the peers' workloads. */
export function measureWorkload(name, queue) {
  const workflow = defineFanOut(queue);
  return workloads[name].measure({ run: async (input) => resultOf(await workflow.submit({ input })) });
}

/** Lets the compiler and the tracker's estimates settle. */
export async function warmedUp(queue) {
  await runChecked(defineFanOut(queue), { width: 2_000 });
  return queue;
}
