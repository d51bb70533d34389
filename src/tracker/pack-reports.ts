import { failureIn, type PackReport } from '../broker/messages.js';
import type { Changes, RunKey } from '../runs/changes.js';
import { Settlements } from '../runs/settlements.js';
import { type Dispatch, insertDispatches, takeDispatches } from '../store/queries/dispatches.js';
import { FRONT, rangeOf } from '../store/queries/ranges.js';
import { insertStarts, type Start, startOf } from '../store/queries/starts.js';
import { endOf, type Span } from '../workflow/children.js';
import { type OpenedStep, openedStep } from '../workflow/state.js';

/**
 * Applies what workers say of their jobs. A report may come twice, late or out of order, so a success counts from
 * whichever attempt is first, and anything else only while its dispatch is still the one in flight.
 */
export async function applyPackReports(changes: Changes, reports: PackReport[]): Promise<void> {
  const { transaction } = changes;
  const taking = lockAndTake(changes, reports);
  // A pack that is still running goes back in flight below, too late for an early round to count it.
  if (reports.every(({ light, running }) => light && !running))
    changes.lockEarlyIfSmall(reports.flatMap(({ outcomes }) => outcomes));
  const inFlight = new Map((await taking).map((dispatch) => [dispatch.id, dispatch]));
  const nodes = new Settlements(changes);
  const starts: Start[] = [];

  for (const report of reports) {
    const dispatch = inFlight.get(report.id);
    const step = openedStep(changes.locked(report.runId), report.step, report.generation);
    if (step && (dispatch || takesLateResults(step))) recordOutcomes(changes, nodes, step, report, dispatch);
    if (!dispatch) continue;

    const reached = report.first + report.outcomes.length;
    if (report.running) inFlight.set(dispatch.id, narrow(dispatch, reached));
    else inFlight.delete(dispatch.id);
    const first = Math.max(dispatch.first, reached + Number(report.running));
    release(changes, step, dispatch, { first, count: endOf(dispatch) - first });
    if (!dispatch.limited || report.times.length === 0) continue;
    // Unless it is still in flight, the job after the last outcome counts too: a shutdown may have cut it short.
    const count = Math.min(reached + Number(!report.running), endOf(dispatch)) - dispatch.first;
    if (count > 0) starts.push(startOf({ ...dispatch, count }, latestStart(transaction.now(), report)));
  }
  insertDispatches(transaction, [...inFlight.values()]);
  insertStarts(transaction, starts);
  await nodes.write();
}

/** Takes dispatches out of flight. Statements run in the order sent, so by then their runs are locked. */
export async function lockAndTake(changes: Changes, tokens: (RunKey & { id: number })[]): Promise<Dispatch[]> {
  const [, taken] = await Promise.all([changes.lock(tokens), takeDispatches(changes.transaction, tokens)]);
  return taken;
}

/** What is left in flight of a pack that ran over: the one job that is still running. */
function narrow(dispatch: Dispatch, index: number): Dispatch {
  const unseen = dispatch.runningIndex !== index && { startedAt: null, runningIndex: null, progress: null };
  return { ...dispatch, first: index, count: 1, ...unseen };
}

/** Notes that a dispatch has left the window, and puts the jobs that it did not finish at the front of their step. */
export function release(changes: Changes, step: OpenedStep | undefined, dispatch: Dispatch, unfinished: Span): void {
  changes.queues.add(dispatch.queue);
  // A conditional step may have been waiting for this handler, even one from before a retry.
  const run = changes.locked(dispatch.runId);
  if (run) changes.stir(run);
  if (!step || unfinished.count <= 0) return;
  const { attempts, interruptions } = dispatch.epoch === step.run.epoch ? dispatch : { attempts: 0, interruptions: 0 };
  changes.backlog.requeue(step, { ...unfinished, readyAt: FRONT, dueAt: dispatch.sentAt, attempts, interruptions });
}

/** Whether a dispatch's failures count: they do not once its step has been stopped, even if it has since resumed. */
export function isCurrent({ run, state }: OpenedStep, dispatch: Dispatch): boolean {
  return state.status === 'running' && dispatch.epoch === run.epoch;
}

/** The latest that a job can have started, on a clock that is read in whole milliseconds. */
export function latestStart(now: number, { lastStartAgoMs }: { lastStartAgoMs: number }): number {
  return now - Math.floor(lastStartAgoMs) + 1;
}

/** A result completes a cancelled step, but once its job was given up for lost, a clean-up may have been told otherwise. */
function takesLateResults({ planned, state }: OpenedStep): boolean {
  return planned.kind === 'fanOut' || state.status !== 'cancelled';
}

function recordOutcomes(
  changes: Changes,
  nodes: Settlements,
  step: OpenedStep,
  report: PackReport,
  dispatch?: Dispatch,
) {
  const { first, outcomes, times } = report;
  const attempts = report.attempts + 1;
  // Until a job goes back, each has been sent once, so the report that ends its dispatch is the first word of it.
  const isNew = dispatch !== undefined && !step.tally.requeued;
  // A pack that ran over repeats the outcomes that it reported then.
  for (let offset = dispatch ? dispatch.first - first : 0; offset < outcomes.length; offset++) {
    const result = outcomes[offset]!;
    const index = first + offset;
    const startedAt = times[offset]!;
    const completedAt = times[offset + 1]!;
    const failure = failureIn(result);
    if (!failure) {
      nodes.add(step, { index, status: 'completed', attempts, startedAt, completedAt, result, isNew });
      continue;
    }
    if (!dispatch) continue;

    const { error, retryInMs } = failure;
    if (!isCurrent(step, dispatch)) {
      release(changes, step, dispatch, { first: index, count: 1 });
      nodes.add(step, { index, status: 'pending', attempts, startedAt, completedAt: null });
    } else if (retryInMs === undefined) {
      nodes.add(step, { index, status: 'failed', attempts, startedAt, completedAt, error });
    } else {
      const readyAt = changes.transaction.now() + retryInMs + 1;
      const spent = error ? attempts : report.attempts;
      changes.backlog.requeue(step, rangeOf({ first: index, count: 1 }, readyAt, spent));
      if (error) nodes.add(step, { index, status: 'pending', attempts, startedAt, completedAt: null, error });
    }
  }
}
