import { FlexiqError } from '../base/errors.js';
import { nodesKeyOf, stepKeyOf } from '../store/queries/keys.js';
import { reopenRetryableNodes } from '../store/queries/nodes.js';
import { deleteRangesOfSteps, rangeOf, renewRanges } from '../store/queries/ranges.js';
import { toSpans } from '../workflow/children.js';
import { type OpenedStep, openedStep, type Run } from '../workflow/state.js';
import { hasWorkToRetry, isFlawed, planRetry } from '../workflow/transitions.js';
import type { Changes } from './changes.js';

export async function retryRun(changes: Changes, runId: string): Promise<void> {
  const run = await changes.lockRun(runId);
  if (run.parentId) {
    const fix = `Retry its top-level run, ${run.rootId}, which passes that down.`;
    throw new FlexiqError('INVALID_STATE', `Run ${runId} is a child run. ${fix}`);
  }
  if (run.state === 'running') {
    throw new FlexiqError('INVALID_STATE', `Run ${runId} is still running. Wait for it or cancel it before a retry.`);
  }
  if (hasWorkToRetry(run)) await reopenRuns(changes, [run]);
}

/** The jobs that a stopped step had left are still in the backlog, so the cost follows the failures, not the width. */
export async function reopenRuns(changes: Changes, runs: Run[]): Promise<void> {
  if (runs.length === 0) return;
  const plans = runs.map(planRetry);
  const resumed = plans.flatMap(({ resume }) => resume.map(({ run, position }) => openedStep(run, position)!));
  const reset = plans.flatMap((plan) => plan.reset);
  for (const run of runs) {
    changes.stir(Object.assign(run, { state: 'running', epoch: run.epoch + 1, cancels: 0, completedAt: null }));
  }
  for (const { run, position } of reset) run.steps[position] = { status: 'pending' };
  // Steps that have ended have no lanes, so no dispatcher is looking at these ranges.
  deleteRangesOfSteps(changes.transaction, reset.map(stepKeyOf));
  renewRanges(changes.transaction, resumed.map(stepKeyOf), changes.transaction.now());
  await Promise.all(resumed.map((step) => resumeStep(changes, step)));
}

async function resumeStep(changes: Changes, step: OpenedStep): Promise<void> {
  const { state, tally } = step;
  const { indexes, bytes } = isFlawed(step)
    ? await reopenRetryableNodes(changes.transaction, nodesKeyOf(step))
    : { indexes: [], bytes: 0 };
  Object.assign(state, { status: 'running', error: undefined, completedAt: undefined });
  Object.assign(tally, { failed: 0, failedItems: 0, bytes: tally.bytes - bytes });
  if (tally.childRuns) {
    tally.completed -= tally.childRuns.flawed;
    Object.assign(tally.childRuns, { flawed: 0, cancels: 0, revisitFrom: 0 });
    return;
  }
  const readyAt = changes.transaction.now();
  changes.backlog.touch(step);
  for (const span of toSpans(indexes)) changes.backlog.requeue(step, rangeOf(span, readyAt));
}
