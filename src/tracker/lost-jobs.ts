import { Logger } from '@nestjs/common';
import { FlexiqError, toNodeError } from '../base/errors.js';
import { pluralize } from '../base/text.js';
import { cancelledMessages, type Tick } from '../broker/messages.js';
import type { Changes } from '../runs/changes.js';
import type { Ledger } from '../runs/ledger.js';
import { Settlements } from '../runs/settlements.js';
import { type Dispatch, markMissing, readDispatches } from '../store/queries/dispatches.js';
import { insertStarts, startOf } from '../store/queries/starts.js';
import { advanceClock, deleteAllWorkers, deleteSilentWorkers } from '../store/queries/workers.js';
import { nodeNameOf, sizeOf } from '../workflow/children.js';
import { GUILTY, SUSPECT } from '../workflow/interruptions.js';
import { pulseMs } from '../workflow/profile.js';
import { openedStep } from '../workflow/state.js';
import { Leases } from './leases.js';
import { isCurrent, lockAndTake, release } from './pack-reports.js';

interface Loss {
  dispatch: Dispatch;
  interrupted: boolean;
}

/** Moves the lease clock, and dispatches again what has been missing for too long. */
export async function recoverLostJobs(ledger: Ledger, tick: Tick, leaseMs: number): Promise<void> {
  const { database } = ledger;
  const advanced = await advanceClock(database, tick.at, pulseMs(leaseMs));
  if (!advanced) return;
  ledger.telemetry.trackerLagged(advanced.lagMs);
  const leases = new Leases(advanced.clock, advanced.leases, tick, leaseMs);
  const dispatches = advanced.anyInFlight ? await readDispatches(database) : [];
  const verdicts = dispatches.map((dispatch) => ({ dispatch, id: dispatch.id, ...leases.judge(dispatch) }));
  const changed = verdicts.filter(
    ({ dispatch, missingSince, lost }) => !lost && missingSince !== dispatch.missingSince,
  );
  const losses = verdicts.filter(({ lost }) => lost);
  repeatCancellations(ledger, dispatches);
  await markMissing(database, changed);
  await recover(ledger, losses);
  await deleteSilentWorkers(database, leases.departed(dispatches));
}

/** The poll behind the broadcast of a cancellation, for as long as a worker is running a job that it concerns. */
function repeatCancellations({ broker }: Ledger, dispatches: Dispatch[]): void {
  const steps = dispatches
    .filter(({ withdrawn, startedAt }) => withdrawn && startedAt !== null)
    .map(({ runId, step, epoch }) => ({ runId, step, epoch }));
  if (steps.length > 0) broker.broadcast('cancelled', cancelledMessages.write(steps)).catch(() => {});
}

/** For an engine whose broker and workers lived and died with its one process: nothing is worth waiting for. */
export async function recoverAllJobs(ledger: Ledger): Promise<void> {
  const interrupted = (await deleteAllWorkers(ledger.database)).some(({ queues }) => queues.length > 0);
  const losses = (await readDispatches(ledger.database)).map((dispatch) => ({ dispatch, interrupted }));
  await recover(ledger, losses);
}

async function recover(ledger: Ledger, losses: Loss[]): Promise<void> {
  if (losses.length === 0) return;
  const taken = await ledger.change((changes) => takeBack(changes, losses));
  for (const { queue, count } of taken) ledger.telemetry.jobsLost(queue, count);
  const count = sizeOf(taken);
  if (count > 0) new Logger('Flexiq').warn(`Took back ${pluralize(count, 'job')} lost with a worker or a message.`);
}

async function takeBack(changes: Changes, losses: Loss[]): Promise<Dispatch[]> {
  const { transaction } = changes;
  const tokens = losses.map(({ dispatch }) => dispatch);
  const interrupted = new Set(losses.filter((loss) => loss.interrupted).map(({ dispatch }) => dispatch.id));
  const taken = await lockAndTake(changes, tokens);
  const nodes = new Settlements(changes);
  const now = transaction.now();

  for (const dispatch of taken) {
    const { first, count, attempts, startedAt } = dispatch;
    const charged = interrupted.has(dispatch.id) && (dispatch.interruptions < SUSPECT || startedAt !== null);
    const interruptions = dispatch.interruptions + Number(charged);
    const step = openedStep(changes.locked(dispatch.runId), dispatch.step, dispatch.generation);
    const guilty = step && isCurrent(step, dispatch) && interruptions >= GUILTY;
    release(changes, step, { ...dispatch, interruptions }, { first, count: guilty ? 0 : count });
    if (!guilty) continue;
    const error = toNodeError(killedItsWorker(), nodeNameOf(step.planned, first));
    nodes.add(step, { index: first, status: 'failed', attempts: attempts + 1, startedAt, completedAt: now, error });
  }
  const starts = taken.filter(({ limited }) => limited).map((dispatch) => startOf(dispatch, now));
  insertStarts(transaction, starts);
  await nodes.write();
  return taken;
}

function killedItsWorker(): FlexiqError {
  return new FlexiqError(
    'WORKER_LOST',
    `The job was interrupted ${GUILTY} times because its worker crashed, was killed or stopped responding, ` +
      'the last time with nothing else running. Look for a crash, a memory limit or a blocked event loop in its task.',
  );
}
