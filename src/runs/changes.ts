import { quote } from '../base/check.js';
import { FlexiqError, type NodeError } from '../base/errors.js';
import { totalLength } from '../base/text.js';
import type { Cancellation } from '../broker/messages.js';
import { markWithdrawn } from '../store/queries/dispatches.js';
import { insertNewRuns, lockRuns, type NewRun, readRuns, updateLockedRuns } from '../store/queries/runs.js';
import { lockNamespace, type Transaction } from '../store/sql.js';
import type { Limits } from '../workflow/plan.js';
import { type NodeStatus, openedStep, type Progress, progressOf, type Run, type RunStep } from '../workflow/state.js';
import { BacklogEdits } from './backlog-edits.js';

export interface RunKey {
  rootId: string;
  runId: string;
}

/** The part of a tracker that sends jobs, in the very transaction that makes them ready. */
export interface Dispatching {
  /** Takes the dispatch lock and asks for what a round starts from, without waiting for either. */
  prepare(changes: Changes): void;
  dispatch(changes: Changes): Promise<void>;
}

interface Circumstances {
  dispatcher?: Dispatching;
  /** It only creates runs and sends no job, so no other transaction can be in its way. */
  isolated?: boolean;
}

/** Writing this much takes about as long as a round trip. */
const SMALL_BYTES = 50_000;
/** What a row costs apart from its value. */
const BYTES_PER_ROW = 500;

/**
 * One transaction's work on some runs: they are read once, changed in memory, and written back together.
 *
 * Locks are taken in one order everywhere: the roots of all the runs concerned, by id, and then the dispatch lock.
 */
export class Changes {
  readonly runs = new Map<string, Run>();
  readonly backlog = new BacklogEdits();
  /** Queues that may have room or work that they did not have. */
  readonly queues = new Set<string>();
  readonly cancelled: Cancellation[] = [];
  readonly ended: Run[] = [];
  /** Runs that have more to do than one transaction should, and are to be advanced again in another. */
  readonly postponed = new Set<Run>();
  childRunsOpened = 0;
  /** For each child run, the progress that its parent has counted. */
  readonly counted = new Map<Run, Progress>();
  /** For each run that is submitted with a delay, when its tree may start. */
  readonly notBefore = new Map<string, number>();
  readonly afterCommit: (() => void)[] = [];
  /** Runs that have no row until the changes are saved. */
  readonly created = new Set<NewRun>();
  readonly dispatcher?: Dispatching;
  private needsDispatchLock: boolean;
  private readonly changed = new Set<Run>();
  private readonly stirred = new Set<Run>();

  constructor(
    readonly transaction: Transaction,
    readonly limits: Limits,
    { dispatcher, isolated = false }: Circumstances,
  ) {
    this.dispatcher = dispatcher;
    this.needsDispatchLock = !isolated;
  }

  /** Locks the trees of some runs and reads the runs. Only once, and before the dispatch lock, to keep the order. */
  async lock(runs: RunKey[]): Promise<void> {
    const rootIds = new Set(runs.map(({ rootId }) => rootId));
    const below = runs.map(({ runId }) => runId).filter((id) => !rootIds.has(id));
    const [roots] = await Promise.all([lockRuns(this.transaction, [...rootIds]), this.read(below)]);
    this.adopt(roots);
  }

  /** Locks the tree of a run that a user names. */
  async lockRun(runId: string): Promise<Run> {
    const [found] = await readRuns(this.transaction, [runId]);
    if (found) await this.lock([{ rootId: found.rootId, runId }]);
    const run = this.runs.get(runId);
    if (!run || !this.runs.has(run.rootId)) throw runNotFound(runId);
    return run;
  }

  /** Reads more runs. They may be changed only if their tree is locked. */
  async read(ids: string[]): Promise<void> {
    const missing = [...new Set(ids)].filter((id) => !this.runs.has(id));
    if (missing.length > 0) this.adopt(await readRuns(this.transaction, missing));
  }

  /** Takes in runs that were read elsewhere. A run that is here already may have changed, so it stays. */
  adopt(runs: Run[]): void {
    for (const run of runs) {
      if (this.runs.has(run.id)) continue;
      this.runs.set(run.id, run);
      if (run.parentId) this.counted.set(run, progressOf(run));
    }
  }

  /** The run, if it and its tree still exist. */
  locked(runId: string): Run | undefined {
    const run = this.runs.get(runId);
    return run && this.runs.has(run.rootId) ? run : undefined;
  }

  /**
   * If there is little to write, asks for the dispatch lock now rather than last, which saves a round trip. It is for
   * work that sets off little more, and comes right after the statement that locks the runs.
   */
  lockEarlyIfSmall(values: string[]): void {
    const bytes = totalLength(values) + values.length * BYTES_PER_ROW;
    if (bytes <= SMALL_BYTES) this.dispatcher?.prepare(this);
  }

  /** Takes in a run that has no row yet. */
  create(run: NewRun): void {
    this.created.add(run);
    this.stir(run);
  }

  /** Marks a run as changed, so that it is advanced and saved. */
  stir(run: Run): void {
    this.runs.set(run.id, run);
    this.changed.add(run);
    this.stirred.add(run);
  }

  takeStirred(): Run[] {
    const runs = [...this.stirred];
    this.stirred.clear();
    return runs;
  }

  /** Ends a step, and withdraws what it has not finished. */
  endStep({ run, position, state }: RunStep, status: NodeStatus, error?: NodeError): void {
    Object.assign(state, { status, error, completedAt: this.transaction.now() });
    const opened = openedStep(run, position);
    if (!opened || opened.tally.childRuns) return;
    const { completed, failed, width, requeued } = opened.tally;
    const unfinished = completed + failed < width;
    if (unfinished) this.cancelled.push({ runId: run.id, step: position, epoch: run.epoch });
    if (unfinished || requeued) this.backlog.touch(opened);
  }

  failStep(step: RunStep, error: NodeError): void {
    this.endStep(step, 'failed', error);
    this.stir(step.run);
  }

  /** One lock covers the backlog and what is in flight, so that trackers cannot together exceed a window or a cap. */
  lockDispatch(): void {
    if (this.needsDispatchLock) lockNamespace(this.transaction, 'dispatch');
    this.needsDispatchLock = false;
  }

  save(): void {
    for (const run of this.created) this.changed.delete(run);
    insertNewRuns(this.transaction, [...this.created]);
    updateLockedRuns(this.transaction, [...this.changed]);
    if (this.cancelled.length === 0) return;
    this.lockDispatch();
    markWithdrawn(this.transaction, this.cancelled);
  }
}

export function runNotFound(runId: string): FlexiqError {
  return new FlexiqError(
    'RUN_NOT_FOUND',
    `There is no run ${quote(runId)}. Check the id and the namespace; retention may have deleted it.`,
  );
}
