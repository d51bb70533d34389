import type { BacklogEdits } from '../runs/backlog-edits.js';
import type { LaneRow } from '../store/queries/lanes.js';
import type { Range } from '../store/queries/ranges.js';
import { sizeOf } from '../workflow/children.js';
import type { OpenedStep } from '../workflow/state.js';
import { type PackShape, SINGLE } from './estimates.js';

/** The jobs of one dispatch. */
export interface Cut extends Range {
  /** The worker that it must go to, when not all the workers of the queue have the task. */
  addressee: string | null;
}

/** The due jobs of one step, from which a round of dispatch cuts packs. */
export class Lane {
  readonly packs: Cut[] = [];
  shape: PackShape = SINGLE;
  /** How many more packs its cap allows. */
  room = Infinity;
  private next = 0;
  /** How much has been cut from the next range. */
  private taken = 0;

  constructor(
    readonly step: OpenedStep,
    readonly row: LaneRow,
    private readonly ranges: Range[],
    /** Its place in the line. Absent for a step that has just opened, whose ranges are not rows yet. */
    readonly readyAt?: number,
  ) {
    ranges.sort((a, b) => a.first - b.first);
  }

  get jobs(): number {
    return sizeOf(this.ranges);
  }

  get hasNext(): boolean {
    return this.next < this.ranges.length && this.packs.length < this.room;
  }

  /** Returns how many jobs it took, which is `most` at most. */
  cutPack(addressee: string | null, most: number): number {
    const range = this.ranges[this.next]!;
    // A job that has lost a worker goes by itself, so that it cannot take others with it again.
    const count = Math.min(range.interruptions > 0 ? 1 : this.shape.size, range.count - this.taken, most);
    this.packs.push({ ...range, first: range.first + this.taken, count, addressee });
    this.taken += count;
    if (this.taken === range.count) [this.next, this.taken] = [this.next + 1, 0];
    return count;
  }

  /** Has the backlog hold what is left. A remainder counts as due now, so that retries due earlier go before it. */
  putBack(backlog: BacklogEdits, now: number): void {
    const stored = this.readyAt !== undefined;
    for (const [position, range] of this.ranges.entries()) {
      const cut = position < this.next ? range.count : position === this.next ? this.taken : 0;
      if (stored && cut === 0) continue;
      if (stored) backlog.remove(this.step, range);
      if (cut === range.count) continue;
      backlog.add(this.step, { ...range, first: range.first + cut, count: range.count - cut, readyAt: now });
    }
  }
}
