import { isDeepStrictEqual } from 'node:util';
import { until } from '../support/until.js';

/** There to name a hang, not to assert a speed. */
export const HANG_MS = 120_000;

/**
 * Reads a run through its handle, once it has ended and is at rest: it can end before the handlers that it aborted,
 * and what they still return is kept. `deep` adds what takes a query for each node, which is values and child runs.
 */
export function observe(workflows, runId, deep, persist) {
  async function readAtRest() {
    const run = await read(workflows, runId, deep, persist);
    if (isBusy(run)) return undefined;
    // Any result that came in during the read has moved the progress.
    const isSettled = run.progress.completed === run.progress.total;
    return (isSettled || isDeepStrictEqual((await workflows.handle(runId).status()).progress, run.progress)) && run;
  }
  return until(readAtRest, { intervalMs: 200, timeoutMs: HANG_MS, what: `the aborted handlers of run ${runId}` });
}

/** Each call is repeated by itself, or a large tree would be started over at every outage and never be read. */
async function read(workflows, runId, deep, persist) {
  const handle = workflows.handle(runId);
  const run = await persist(() => handle.wait({ timeoutMs: HANG_MS }));
  const nodes = await persist(() => handle.nodes());
  async function readValues(node) {
    const { nodeName, childRunId, attempts, fanOutCount } = node;
    node.result = await persist(() => handle.result(nodeName));
    if (childRunId) node.run = await read(workflows, childRunId, deep, persist);
    else if (attempts > 0 && fanOutCount === undefined) node.args = await persist(() => handle.args(nodeName));
  }
  if (deep) await Promise.all(nodes.map(readValues));
  const steps = nodes
    .filter(({ index }) => index === undefined)
    .map((step) => ({ ...step, children: nodes.filter(({ nodeName }) => nodeName.startsWith(`${step.nodeName}[`)) }));
  return { ...run, deep, nodes, steps };
}

const isBusy = ({ nodes }) => nodes.some(({ status, run }) => status === 'running' || (run && isBusy(run)));
