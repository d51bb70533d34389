import type { Crew } from '../runs/roster.js';
import { stepIdOf } from '../store/queries/keys.js';
import type { InFlight } from '../store/queries/rounds.js';
import type { Estimates } from './estimates.js';
import type { Lane } from './lane.js';

/**
 * Jobs that take next to no time are paced by the tracker, not by slots, so a window of full packs would put seconds of
 * its work ahead of the next run. These bound the jobs in flight to a fraction of a second of it.
 */
const MIN_JOBS = 12_000;
const JOBS_PER_PACK = 10;

/** What one queue can take in one round of dispatch, and who gets it. */
export class Window {
  /** How many more packs. */
  room: number;
  /** How many more jobs, in all of those. */
  jobs: number;
  /** Packs in flight for each step that has a cap. */
  private readonly capped = new Map<string, number>();
  /** How many more packs each worker can be sent directly. */
  private readonly direct = new Map<string, number>();

  constructor(
    queue: string,
    private readonly crew: Crew,
    inFlight: InFlight[],
    private readonly estimates: Estimates,
  ) {
    this.room = estimates.window(queue, crew.slots);
    this.jobs = Math.max(MIN_JOBS, JOBS_PER_PACK * this.room);
    for (const { id, slots } of crew.members) this.direct.set(id, estimates.window(queue, slots));
    for (const { capped, addressee, count, jobs } of inFlight.filter((group) => group.queue === queue)) {
      this.room -= count;
      this.jobs -= jobs;
      if (capped) this.capped.set(capped, (this.capped.get(capped) ?? 0) + count);
      if (addressee) this.direct.set(addressee, (this.direct.get(addressee) ?? 0) - count);
    }
  }

  /** The steps that have a cap and packs in flight, by `stepIdOf`, with how many. */
  get cappedInFlight(): Record<string, number> {
    return Object.fromEntries(this.capped);
  }

  accepts(task: string): boolean {
    return this.addresseeFor(task) !== undefined;
  }

  get isFull(): boolean {
    return this.room <= 0 || this.jobs <= 0;
  }

  narrow(packs: number, jobs: number): void {
    this.room = Math.min(this.room, packs, jobs);
    this.jobs = Math.min(this.jobs, jobs);
  }

  /**
   * Cuts packs: higher priorities first, and within one priority a pack from each party in turn, longest waiting first.
   * A party is one lane, or all the lanes of a wide tree of runs.
   */
  deal(lanes: Lane[], linesServedAt: number[]): void {
    const turnOf = ({ row, readyAt = Number.MAX_VALUE }: Lane) => Math.max(readyAt, linesServedAt[row.line] ?? 0);
    const levels = new Map<number, Map<string | Lane, Lane[]>>();
    for (const lane of lanes.toSorted((a, b) => b.row.priority - a.row.priority || turnOf(a) - turnOf(b))) {
      this.measure(lane);
      const parties = levels.get(lane.row.priority) ?? new Map<string | Lane, Lane[]>();
      const party = lane.row.line > 0 ? lane.step.run.rootId : lane;
      if (!parties.get(party)?.push(lane)) levels.set(lane.row.priority, parties.set(party, [lane]));
    }
    for (const parties of levels.values()) {
      let turn = [...parties.values()];
      while (turn.length > 0) turn = turn.filter((party) => this.dealTo(party));
    }
  }

  /** Whether the party got a pack. Lanes that can take no more leave it. */
  private dealTo(party: Lane[]): boolean {
    while (!this.isFull && party.length > 0) {
      if (this.dealOne(party[0]!)) return true;
      party.shift();
    }
    return false;
  }

  private measure(lane: Lane): void {
    const { task, cap } = lane.row;
    if (cap) lane.room = cap - (this.capped.get(stepIdOf(lane.row)) ?? 0);
    const { items, width } = lane.step.tally;
    lane.shape = this.estimates.packShape({
      task,
      jobs: Math.min(lane.jobs, this.jobs),
      ratePeriodMs: this.crew.rateLimit?.perMs ?? Infinity,
      slots: Math.min(cap ?? Infinity, this.crew.slots),
      capped: cap !== null && cap <= this.crew.slots,
      argumentBytesPerJob: (items?.bytes ?? 0) / width,
    });
  }

  private dealOne(lane: Lane): boolean {
    const addressee = lane.hasNext ? this.addresseeFor(lane.row.task) : undefined;
    if (addressee === undefined) return false;
    this.jobs -= lane.cutPack(addressee, this.jobs);
    this.room--;
    if (addressee) this.direct.set(addressee, this.direct.get(addressee)! - 1);
    return true;
  }

  /**
   * Null for the shared queue, when every worker has the task. Otherwise the shared queue would bounce jobs off those
   * that lack it, so the one with the most room is picked. Undefined when none has room, or has the task at all.
   */
  private addresseeFor(task: string): string | null | undefined {
    const able = this.crew.byTask.get(task) ?? [];
    if (able.length === this.crew.members.length) return null;
    let best: string | undefined;
    for (const { id } of able) if (this.direct.get(id)! > (best ? this.direct.get(best)! : 0)) best = id;
    return best;
  }
}
