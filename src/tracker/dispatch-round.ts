import type { Changes } from '../runs/changes.js';
import type { Crew, Roster } from '../runs/roster.js';
import { insertDispatches } from '../store/queries/dispatches.js';
import { readDueLanes } from '../store/queries/lanes.js';
import { IDS_PER_ROUND, type Situation } from '../store/queries/rounds.js';
import { countStarts } from '../store/queries/starts.js';
import { sizeOf } from '../workflow/children.js';
import { openedStep } from '../workflow/state.js';
import type { Estimates } from './estimates.js';
import { Lane } from './lane.js';
import { composeOrders, type OutgoingPack } from './pack-orders.js';
import { Window } from './window.js';

/** One transaction's turn at moving jobs from the backlog into flight. It holds the dispatch lock. */
export class DispatchRound {
  /** When each queue will have more to send, as far as this round can tell. */
  readonly dueAt = new Map<string, number>();
  /** Nothing in flight has a lower id. */
  readonly oldestId: number;
  private idsLeft = IDS_PER_ROUND;

  constructor(
    private readonly changes: Changes,
    private readonly situation: Situation,
    private readonly roster: Roster,
    private readonly estimates: Estimates,
    /** For each queue, when this tracker last served each line of child runs. */
    private readonly linesServedAt: Map<string, number[]>,
  ) {
    this.oldestId = situation.inFlight.reduce((oldest, { oldestId }) => Math.min(oldest, oldestId), situation.firstId);
  }

  async run(): Promise<OutgoingPack[]> {
    const { changes, roster } = this;
    const { transaction, backlog } = changes;
    const fresh = backlog
      .takeFresh(transaction.now())
      .map(({ step, added }) => new Lane(step, roster.laneOf(step), added));
    // Jobs that went back must be in the backlog before it is read. Those of steps that just opened need not be.
    const edited = backlog.write(transaction, roster);
    const heads = [...this.situation.heads, ...edited.map(({ queue, task }) => ({ queue, task, readyAt: 0 }))];

    const lanes = [...fresh];
    for (const queue of new Set([...changes.queues, ...[...edited, ...fresh.map(({ row }) => row)].map(queueOf)])) {
      const crew = roster.crews.get(queue);
      if (!crew) continue;
      const freshHere = fresh.filter(({ row }) => row.queue === queue);
      const headsHere = heads.filter((head) => head.queue === queue);
      lanes.push(...(await this.fill(queue, crew, freshHere, headsHere)));
    }

    for (const lane of lanes) lane.putBack(backlog, transaction.now());
    backlog.write(transaction, roster);
    const served = lanes.filter(({ packs }) => packs.length > 0);
    const outgoing = await composeOrders(transaction, served, this.situation.firstId, roster);
    const dispatches = outgoing.map(({ dispatch }) => dispatch);
    insertDispatches(transaction, dispatches);
    return outgoing;
  }

  /** Deals out a queue's room, and returns the stored lanes that were in line for it. */
  private async fill(queue: string, crew: Crew, fresh: Lane[], heads: Situation['heads']): Promise<Lane[]> {
    const now = this.changes.transaction.now();
    const window = new Window(queue, crew, this.situation.inFlight, this.estimates);
    const sendable = heads.filter(({ task }) => window.accepts(task));
    for (const { readyAt } of sendable) if (readyAt > now) this.expect(queue, readyAt);
    const anyDue = sendable.some(({ readyAt }) => readyAt <= now);
    if (window.isFull || (!anyDue && fresh.length === 0)) return [];

    const allowance = await this.allowanceOf(queue, crew, now);
    window.narrow(this.idsLeft, allowance.starts);
    const { room } = window;
    const tasks = [...new Set(sendable.map(({ task }) => task))];
    const stored = anyDue && room > 0 ? await this.readLanes(queue, tasks, window) : [];
    const lanes = [...stored, ...fresh];
    const servedAt = this.linesServedAt.get(queue) ?? [];
    window.deal(lanes, servedAt);
    for (const { row, packs } of lanes) if (row.line > 0 && packs.length > 0) servedAt[row.line] = now;
    this.linesServedAt.set(queue, servedAt);

    const packs = lanes.flatMap((lane) => lane.packs);
    this.idsLeft -= packs.length;
    if (this.idsLeft === 0) this.expect(queue, now);
    if (sizeOf(packs) >= allowance.starts && allowance.growsAt) this.expect(queue, allowance.growsAt);
    // Some of the lanes could not use their turn, and there may be others behind them.
    if (packs.length > 0 && !window.isFull && stored.length >= room) this.expect(queue, now);
    return stored;
  }

  private async readLanes(queue: string, tasks: string[], { room, cappedInFlight }: Window): Promise<Lane[]> {
    const { changes } = this;
    const query = { queue, tasks, cappedInFlight, now: changes.transaction.now(), limit: room };
    const { lanes, nextAt } = await readDueLanes(changes.transaction, query);
    if (nextAt) this.expect(queue, nextAt);
    // These runs need no lock: to stop a step is to delete its lane, which waits for the dispatch lock.
    await changes.read(lanes.map(({ runId }) => runId));
    return lanes.map(({ runId, step: position, ranges, readyAt }) => {
      const step = openedStep(changes.runs.get(runId), position)!;
      return new Lane(step, { ...this.roster.laneOf(step), queue }, ranges, readyAt);
    });
  }

  /** A sliding window: each start frees its place `perMs` after the latest that it can have happened. */
  private async allowanceOf(queue: string, { rateLimit }: Crew, now: number) {
    if (!rateLimit) return { starts: Infinity };
    const { count, earliest } = await countStarts(
      this.changes.transaction,
      queue,
      now - rateLimit.perMs,
      this.oldestId,
    );
    return { starts: Math.max(0, rateLimit.max - count), growsAt: earliest && earliest + rateLimit.perMs };
  }

  private expect(queue: string, at: number): void {
    this.dueAt.set(queue, Math.min(at, this.dueAt.get(queue) ?? Infinity));
  }
}

function queueOf({ queue }: { queue: string }): string {
  return queue;
}
