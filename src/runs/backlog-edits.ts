import { stepKeyOf } from '../store/queries/keys.js';
import { deleteLanes, type LaneRow, refreshLanes } from '../store/queries/lanes.js';
import { deleteRanges, deleteRangesOfSteps, insertRanges, type Range, rangeOf } from '../store/queries/ranges.js';
import type { Transaction } from '../store/sql.js';
import { endOf } from '../workflow/children.js';
import type { OpenedStep, StepState } from '../workflow/state.js';
import type { Roster } from './roster.js';

export interface Edit {
  step: OpenedStep;
  added: Range[];
  removed: Range[];
  /** The step opened in this transaction, so the backlog holds nothing of it yet. */
  fresh: boolean;
}

/**
 * What a transaction does to the backlog. It is gathered here and written last, so that the dispatch lock is held
 * briefly, and so that jobs that can be sent at once are never written at all.
 */
export class BacklogEdits {
  private readonly edits = new Map<StepState, Edit>();

  get isEmpty(): boolean {
    return this.edits.size === 0;
  }

  /** Whether only this transaction can know of the steps concerned, so that writing needs no lock. */
  get isPrivate(): boolean {
    return [...this.edits.values()].every(({ fresh }) => fresh);
  }

  open(step: OpenedStep, readyAt: number): void {
    const range = rangeOf({ first: 0, count: step.tally.width }, readyAt);
    this.edits.set(step.state, { step, added: [range], removed: [], fresh: true });
  }

  add(step: OpenedStep, range: Range): void {
    const { added } = this.touch(step);
    const last = added.at(-1);
    if (last && continues(last, range)) last.count += range.count;
    else added.push(range);
  }

  /** Puts back jobs that have been dispatched. */
  requeue(step: OpenedStep, range: Range): void {
    step.tally.requeued = true;
    this.add(step, range);
  }

  remove(step: OpenedStep, range: Range): void {
    this.touch(step).removed.push(range);
  }

  /** Has the step's lane follow its status. */
  touch(step: OpenedStep): Edit {
    let edit = this.edits.get(step.state);
    if (!edit) this.edits.set(step.state, (edit = { step, added: [], removed: [], fresh: false }));
    return edit;
  }

  /** Hands over the steps that have just opened and are due. The taker adds back what it does not send. */
  takeFresh(now: number): Edit[] {
    const taken = [...this.edits.values()].filter(
      ({ step, added, fresh }) => fresh && step.state.status === 'running' && added[0]!.readyAt <= now,
    );
    for (const { step } of taken) this.edits.delete(step.state);
    return taken;
  }

  /** Returns the lanes that may now have jobs waiting. */
  write(transaction: Transaction, roster: Roster): LaneRow[] {
    const edits = [...this.edits.values()];
    this.edits.clear();
    const where = (test: (status: StepState['status']) => boolean) =>
      edits.filter(({ step }) => test(step.state.status));
    const keys = (some: Edit[]) => some.map(({ step }) => stepKeyOf(step));
    const ranges = (which: 'added' | 'removed') =>
      edits.flatMap((edit) => edit[which].map((range) => ({ ...stepKeyOf(edit.step), ...range })));
    const lanes = where((status) => status === 'running').map(({ step }) => roster.laneOf(step));
    deleteRanges(transaction, ranges('removed'));
    insertRanges(transaction, ranges('added'));
    deleteRangesOfSteps(transaction, keys(where((status) => status === 'completed')));
    deleteLanes(transaction, keys(where((status) => status !== 'running')));
    refreshLanes(transaction, lanes, transaction.now());
    return lanes;
  }
}

function continues(a: Range, b: Range): boolean {
  const alike = a.readyAt === b.readyAt && a.attempts === b.attempts && a.interruptions === b.interruptions;
  return alike && endOf(a) === b.first;
}
