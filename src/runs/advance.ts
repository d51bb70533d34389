import { readDispatches } from '../store/queries/dispatches.js';
import { stepIdOf } from '../store/queries/keys.js';
import type { Run, RunStep } from '../workflow/state.js';
import { finalStateOf, type IsBusy, nextTransitions } from '../workflow/transitions.js';
import type { Changes } from './changes.js';
import { steerChildRuns } from './child-runs.js';
import { informParents } from './inform-parents.js';
import { openSteps } from './open-steps.js';

/**
 * Takes every changed run as far as it can go without a worker. It looks only at the state that a run is in, never
 * at what just happened, so submitting, reporting, cancelling and retrying all end here. Each wave handles all its
 * runs with a few statements, and stirs those that have more to do.
 */
export async function advance(changes: Changes): Promise<void> {
  for (let runs = changes.takeStirred(); runs.length > 0; runs = changes.takeStirred()) {
    const running = runs.filter(({ state }) => state === 'running');
    await openSteps(changes, await moveSteps(changes, running));
    await steerChildRuns(changes, running);
    const ended = running.filter(({ state }) => state !== 'running');
    await informParents(changes, runs, ended);
  }
}

/** Returns the steps that are to open. */
async function moveSteps(changes: Changes, runs: Run[]): Promise<RunStep[]> {
  // Few runs have a step that waits for aborted handlers, so those are looked up only for a run that asks.
  const asking = new Set<Run>();
  const assumeBusy = (run: Run) => () => {
    asking.add(run);
    return true;
  };
  const opening = runs.flatMap((run) => moveStepsOf(changes, run, assumeBusy(run)));
  if (asking.size === 0) return opening;

  // Under this lock, no other tracker is about to send a job of a step that has just been stopped.
  const runIds = [...asking].map(({ id }) => id);
  changes.lockDispatch();
  const dispatches = await readDispatches(changes.transaction, runIds);
  const busy = new Set(dispatches.map(stepIdOf));
  const more = [...asking].flatMap((run) =>
    moveStepsOf(changes, run, (step) => busy.has(stepIdOf({ runId: run.id, step }))),
  );
  return [...opening, ...more];
}

function moveStepsOf(changes: Changes, run: Run, isBusy: IsBusy): RunStep[] {
  const now = changes.transaction.now();
  const opening: RunStep[] = [];
  for (let next = nextTransitions(run, isBusy); next.length > 0; next = nextTransitions(run, isBusy)) {
    for (const { step, to, cause } of next) {
      if (to === 'running') {
        Object.assign(step.state, { status: to, startedAt: now });
        opening.push(step);
      } else {
        changes.endStep(step, to);
        step.state.cause = cause;
      }
    }
  }
  const state = finalStateOf(run, isBusy);
  if (state) changes.ended.push(Object.assign(run, { state, completedAt: now }));
  return opening;
}
