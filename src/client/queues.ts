import { Roster } from '../runs/roster.js';
import { readBacklog, readNow, readWaits } from '../store/queries/queues.js';
import { readRoster } from '../store/queries/workers.js';
import type { RateLimit } from '../workflow/profile.js';
import type { Client } from './client.js';

export interface QueueOverview {
  name: string;
  /** Jobs that are due and have not started. */
  waiting: number;
  running: number;
  /** How long the first of those has been due; 0 when none waits. */
  oldestWaitMs: number;
  /** The live ones. A label names a host and a process. */
  workers: { id: string; label: string; slots: number; silentMs: number }[];
  /** Of all the live workers together. */
  slots: number;
  rateLimit?: RateLimit;
  /** Tasks that have jobs waiting here, and no live worker to run them. */
  unserved: { task: string; waiting: number; reason: string }[];
}

/** Every queue that has work or a worker, or that a known task names, in the order of their names. */
export async function readQueues({ database }: Pick<Client, 'database'>): Promise<QueueOverview[]> {
  // Not in one snapshot: with very many runs waiting, the first two are worth running side by side.
  const [counts, waits, rosterRows, now] = await Promise.all([
    readBacklog(database),
    readWaits(database),
    readRoster(database),
    readNow(database),
  ]);
  // By the wall clock, since no tracker may be left to move the lease clock.
  const live = rosterRows.workers.filter(({ seenAt, leaseMs }) => seenAt + leaseMs >= now);
  const roster = new Roster({ ...rosterRows, workers: live }, () => undefined);
  return counts.map(({ queue, waiting, running }) => {
    const { members = [], slots = 0, rateLimit } = roster.crews.get(queue) ?? {};
    const own = waits.filter((wait) => wait.queue === queue);
    return {
      name: queue,
      waiting,
      running,
      oldestWaitMs: Math.max(0, ...own.map(({ ms }) => ms)),
      workers: members.map(({ id, label, slots, seenAt }) => ({
        id,
        label,
        slots,
        silentMs: Math.max(now - seenAt, 0),
      })),
      slots,
      rateLimit,
      unserved: own.flatMap(({ task, waiting }) => {
        const reason = task && roster.waitingReason({ queue, task });
        return reason ? { task, waiting, reason } : [];
      }),
    };
  });
}
