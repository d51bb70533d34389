import { FlexiqError, type NodeError, toNodeError } from '../base/errors.js';
import { hasEnded, type Run, type RunState, type RunStep, stepAt, stepsOf, wasStopped } from './state.js';

export interface Transition {
  step: RunStep;
  to: 'running' | 'completed' | 'cancelled' | 'skipped';
  /** For `skipped`: the position of the root cause. */
  cause?: number;
}

/** Whether a step that was stopped may still have a handler running. */
export type IsBusy = (position: number) => boolean;

/** What follows at once from the states of a run's steps. Applying it can make more follow. */
export function nextTransitions(run: Run, isBusy: IsBusy): Transition[] {
  const transitions: Transition[] = [];
  for (const step of stepsOf(run)) {
    if (hasEnded(step.state)) continue;
    const transition = checkCancellation(step) ?? checkFanOutCompletion(step) ?? checkReadiness(step, isBusy);
    if (transition) transitions.push(transition);
  }
  return transitions;
}

function checkCancellation(step: RunStep): Transition | undefined {
  const withstands = step.planned.condition === 'always' ? 1 : 0;
  return step.run.cancels > withstands ? { step, to: 'cancelled' } : undefined;
}

/** A step with too many failures has failed already. Any other step counts as a fan-out of one. */
function checkFanOutCompletion(step: RunStep): Transition | undefined {
  const { tally } = step.state;
  return tally && tally.completed + tally.failed === tally.width ? { step, to: 'completed' } : undefined;
}

function checkReadiness(step: RunStep, isBusy: IsBusy): Transition | undefined {
  const { run, planned, state } = step;
  if (state.status !== 'pending') return undefined;
  const cause = planned.after.map((position) => causeOf(run, position)).find((position) => position !== undefined);
  const skip: Transition = { step, to: 'skipped', cause };
  if (planned.condition === 'on_success' && cause !== undefined) return skip;
  if (!planned.after.every((position) => hasEnded(run.steps[position]!))) return undefined;
  const source = planned.kind === 'fanOut' ? planned.itemsFrom : undefined;
  if (source !== undefined && !hasCompleted(run, source)) {
    return isQuiet(stepAt(run, source), isBusy) ? { ...skip, cause: cause ?? causeOf(run, source) } : undefined;
  }
  if (planned.condition === 'on_success') {
    return planned.after.every((position) => hasCompleted(run, position)) ? { step, to: 'running' } : skip;
  }
  if (planned.condition === 'on_failure' && cause === undefined) return skip;
  // A predecessor is skipped as soon as one branch fails, and a clean-up must not run under the others.
  return ancestorsOf(step).every((ancestor) => isQuiet(ancestor, isBusy)) ? { step, to: 'running' } : undefined;
}

/** The state that a run ends in, once nothing is left to run. */
export function finalStateOf(run: Run, isBusy: IsBusy): RunState | undefined {
  const holdsOpen = run.origin?.drains ? isBusy : () => false;
  if (!stepsOf(run).every((step) => isQuiet(step, holdsOpen))) return undefined;
  if (run.cancels > 0) return 'cancelled';
  return run.steps.some(({ status }) => status === 'failed') ? 'failed' : 'completed';
}

/** The first failure of a run that has not completed. */
export function errorOf(run: Run): NodeError | undefined {
  const failed = run.steps.filter(({ error }) => error).sort((a, b) => a.completedAt! - b.completedAt!);
  return failed[0]?.error;
}

/** Why a step did not complete, for the conditional steps after it. */
export function reasonOf({ run, position, planned }: RunStep): NodeError {
  const cause = causeOf(run, position);
  if (cause !== undefined) return run.steps[cause]!.error ?? cancellationOf(run.plan.steps[cause]!.name);
  return { name: 'FlexiqError', message: 'The step was skipped, with no failure before it.', nodeName: planned.name };
}

export function cancellationOf(nodeName: string): NodeError {
  return toNodeError(new FlexiqError('cancelled', 'The run was cancelled.'), nodeName);
}

/** Whether something failed in a step that completed all the same. */
export function isFlawed({ state: { tally } }: RunStep): boolean {
  return Boolean(tally?.failed || tally?.childRuns?.flawed);
}

/** Whether a run that has ended has anything to do again. */
export function hasWorkToRetry(run: Run): boolean {
  return run.state !== 'completed' || stepsOf(run).some(isFlawed);
}

/**
 * What a retry does. A step with unfinished or failed jobs resumes and keeps its other results, unless it comes
 * after another that does. Those start over, as does a step that never opened.
 */
export function planRetry(run: Run): { resume: RunStep[]; reset: RunStep[] } {
  const needsWork = (step: RunStep) => causeOf(run, step.position) !== undefined || isFlawed(step);
  const redone = new Set(stepsOf(run).flatMap((step) => (needsWork(step) ? step.position : [])));
  const follows = ({ planned }: RunStep) => planned.after.some((position) => redone.has(position));
  for (let size = 0; size < redone.size;) {
    size = redone.size;
    for (const step of stepsOf(run)) if (follows(step)) redone.add(step.position);
  }
  const steps = [...redone].map((position) => stepAt(run, position));
  const resumes = (step: RunStep) => step.state.tally !== undefined && !follows(step);
  return { resume: steps.filter(resumes), reset: steps.filter((step) => !resumes(step)) };
}

function causeOf(run: Run, position: number): number | undefined {
  const state = run.steps[position]!;
  return wasStopped(state) ? position : state.cause;
}

function hasCompleted(run: Run, position: number): boolean {
  return run.steps[position]!.status === 'completed';
}

function isQuiet({ state, position }: RunStep, isBusy: IsBusy): boolean {
  if (!hasEnded(state) || state.tally?.childRuns?.active) return false;
  return !(wasStopped(state) && state.tally && isBusy(position));
}

function ancestorsOf({ run, planned }: RunStep): RunStep[] {
  const ancestors = new Set(planned.after);
  for (const position of ancestors) for (const above of run.plan.steps[position]!.after) ancestors.add(above);
  return [...ancestors].map((position) => stepAt(run, position));
}
