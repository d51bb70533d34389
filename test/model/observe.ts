import { isDeepStrictEqual } from 'node:util';
import { until } from '../support/until.js';

/** There to name a hang, not to assert a speed. */
export const HANG_MS = 120_000;

/**
 * Reads a run through its handle, once it has ended and is at rest: it can end before the handlers that it aborted,
 * and what they still return is kept. `deep` adds what takes a query for each node, which is values and child runs.
 */
export function observe(workflows, runId, deep) {
  async function readAtRest() {
    const run = await read(workflows, runId, deep);
    if (isBusy(run)) return undefined;
    // Any result that came in during the read has moved the progress.
    const isSettled = run.progress.completed === run.progress.total;
    return (isSettled || isDeepStrictEqual((await workflows.handle(runId).status()).progress, run.progress)) && run;
  }
  return until(readAtRest, { intervalMs: 200, timeoutMs: HANG_MS, what: `the aborted handlers of run ${runId}` });
}

async function read(workflows, runId, deep) {
  const handle = workflows.handle(runId);
  const run = await handle.wait({ timeoutMs: HANG_MS });
  const nodes = await handle.nodes();
  for (const node of deep ? nodes : []) {
    node.result = await handle.result(node.nodeName);
    if (node.childRunId) node.run = await read(workflows, node.childRunId, deep);
    else if (node.attempts > 0 && node.fanOutCount === undefined) node.args = await handle.args(node.nodeName);
  }
  const steps = nodes
    .filter(({ index }) => index === undefined)
    .map((step) => ({ ...step, children: nodes.filter(({ nodeName }) => nodeName.startsWith(`${step.nodeName}[`)) }));
  return { ...run, deep, nodes, steps };
}

const isBusy = ({ nodes }) => nodes.some(({ status, run }) => status === 'running' || (run && isBusy(run)));
