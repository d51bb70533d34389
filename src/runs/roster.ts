import { quote } from '../base/check.js';
import { type LaneRow, LAST_LINE } from '../store/queries/lanes.js';
import { readRoster, readRosterRevision, type RosterRows } from '../store/queries/workers.js';
import type { Sql } from '../store/sql.js';
import { optionLayers, resolveOptions } from '../workflow/precedence.js';
import type { RateLimit } from '../workflow/profile.js';
import type { Run, RunStep } from '../workflow/state.js';

export interface Member {
  id: string;
  label: string;
  slots: number;
  tasks: Set<string>;
  leaseMs: number;
  seenAt: number;
}

/** The live workers of one queue. */
export interface Crew {
  members: Member[];
  slots: number;
  /** The slots of the smallest. */
  fewestSlots: number;
  /** The strictest that any of them sets. */
  rateLimit?: RateLimit;
  /** For each task that any of them has, those that have it. */
  byTask: Map<string, Member[]>;
}

/** The queue that a task in this process names. */
export type LocalQueues = (task: string) => string | undefined;

/** The live workers and what they offer, at one revision. */
export class Roster {
  readonly revision: string;
  readonly crews = new Map<string, Crew>();
  private readonly workerRevisions = new Set<number>();
  private readonly taskQueues = new Map<string, string | undefined>();

  constructor(
    { revision, workers, tasks }: RosterRows,
    private readonly localQueues: LocalQueues,
  ) {
    this.revision = revision;
    // Workers come oldest first, so in a rolling deployment the newest has the last word on a task.
    for (const { name, queue } of [...tasks, ...workers.flatMap(({ profile }) => profile.tasks)]) {
      this.taskQueues.set(name, queue ?? undefined);
    }
    for (const { id, revision, profile, leaseMs, seenAt } of workers) {
      this.workerRevisions.add(revision);
      const tasks = new Set(profile.tasks.map(({ name }) => name));
      for (const { name, slots, rateLimit } of profile.queues) {
        this.enlist(name, { id, label: profile.label, slots, tasks, leaseMs, seenAt }, rateLimit);
      }
    }
  }

  knows(workerRevision: number): boolean {
    return this.workerRevisions.has(workerRevision);
  }

  queueNamedBy(task: string): string | undefined {
    return this.taskQueues.has(task) ? this.taskQueues.get(task) : this.localQueues(task);
  }

  /** Where the jobs of a step go. The task is empty for a fan-out of workflows, which has no jobs of its own. */
  laneOf(step: RunStep): LaneRow {
    const { task = '' } = step.planned;
    const layers = optionLayers(step);
    const { queue, priority } = resolveOptions(layers, { queue: this.queueNamedBy(task) });
    return {
      runId: step.run.id,
      step: step.position,
      queue,
      task,
      fallbackQueue: layers.own.queue === undefined ? resolveOptions(layers, {}).queue : null,
      priority,
      line: lineOf(step.run),
      cap: (step.planned.kind === 'fanOut' && step.planned.concurrency) || null,
    };
  }

  /**
   * Why jobs of a task cannot leave a queue, if they cannot.
   * @param now Also leaves out workers silent by the wall clock, which no tracker may be left to expire.
   */
  waitingReason({ queue, task }: { queue: string; task: string }, now = -Infinity): string | undefined {
    const members = this.crews.get(queue)?.members.filter(({ seenAt, leaseMs }) => seenAt + leaseMs >= now);
    if (!members?.length) return `No live worker serves the queue ${quote(queue)}.`;
    if (members.some(({ tasks }) => tasks.has(task))) return undefined;
    return `No live worker on the queue ${quote(queue)} has the task ${quote(task)}.`;
  }

  private enlist(queue: string, member: Member, rateLimit: RateLimit | undefined): void {
    const crew: Crew = this.crews.get(queue) ?? { members: [], slots: 0, fewestSlots: Infinity, byTask: new Map() };
    this.crews.set(queue, crew);
    crew.members.push(member);
    crew.slots += member.slots;
    crew.fewestSlots = Math.min(crew.fewestSlots, member.slots);
    if (rateLimit && (!crew.rateLimit || isStricter(rateLimit, crew.rateLimit))) crew.rateLimit = rateLimit;
    for (const task of member.tasks) {
      if (!crew.byTask.get(task)?.push(member)) crew.byTask.set(task, [member]);
    }
  }
}

/** Reads the roster again only when it has changed, since it grows with the fleet and is needed for every dispatch. */
export class RosterCache {
  /** The last one read, which may be out of date. */
  latest?: Roster;

  constructor(private readonly localQueues: LocalQueues) {}

  async at(sql: Sql, revision?: string): Promise<Roster> {
    const cached = this.latest;
    // With no live worker the revision is always the same, whatever tasks were recorded in between.
    if (cached?.crews.size && cached.revision === (revision ?? (await readRosterRevision(sql)))) return cached;
    return this.read(sql);
  }

  async read(sql: Sql): Promise<Roster> {
    return (this.latest = new Roster(await readRoster(sql), this.localQueues));
  }
}

/**
 * If many child runs each had a turn at a queue, their fan-out would push all other runs aside. So past eight they
 * stand in lines apart, one for each fourfold of breadth, where none waits behind a fan-out far wider than its own.
 */
function lineOf({ origin }: Run): number {
  const line = Math.ceil(Math.log2((origin?.breadth ?? 1) / 8) / 2);
  return Math.min(Math.max(line, 0), LAST_LINE);
}

/** The lower rate or, at the same rate, the smaller burst. */
function isStricter(a: RateLimit, b: RateLimit): boolean {
  return (a.max * b.perMs - b.max * a.perMs || a.max - b.max) < 0;
}
