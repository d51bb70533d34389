import type { Heartbeat, Report } from '../broker/messages.js';
import type { Ledger } from '../runs/ledger.js';
import { markRedelivered, markRunning } from '../store/queries/dispatches.js';
import { recordNewerHeartbeats, recordTasks } from '../store/queries/workers.js';
import { pulseMs } from '../workflow/profile.js';
import { latestStart } from './pack-reports.js';

/** Records who is alive and what they hold. It locks no run. Returns the queues that may now have more room. */
export async function recordHeartbeats(
  { database, rosters }: Ledger,
  reports: Report[],
  leaseMs: number,
): Promise<string[]> {
  const latest = new Map<string, Heartbeat>();
  for (const { heartbeat } of reports) {
    if (heartbeat && heartbeat.sequence > (latest.get(heartbeat.id)?.sequence ?? 0))
      latest.set(heartbeat.id, heartbeat);
  }
  // The lease clock moves by up to two pulses at once, which must not be enough to end a lease.
  const shortestMs = 3 * pulseMs(leaseMs);
  const heartbeats = [...latest.values()].map((one) => ({ ...one, leaseMs: Math.max(one.leaseMs, shortestMs) }));
  const redelivered = reports.flatMap((report) => report.redelivered ?? []);
  if (heartbeats.length + redelivered.length === 0) return [];

  const changed = heartbeats.filter(({ revision }) => !rosters.latest?.knows(revision));
  const tasks = changed.flatMap(({ profile }) => profile.tasks);
  await database.transaction(async (transaction) => {
    const sightings = heartbeats
      .flatMap(({ running }) => running)
      .map((job) => ({ ...job, runningIndex: job.index, startedAt: latestStart(transaction.now(), job) }));
    recordNewerHeartbeats(transaction, heartbeats);
    recordTasks(transaction, tasks);
    markRunning(transaction, sightings);
    markRedelivered(transaction, redelivered);
  });

  // A start under a rate limit says when its place will be free.
  const limited = heartbeats.flatMap(({ profile, running }) =>
    profile.queues.filter(({ name }) => running.length > 0 && rosters.latest?.crews.get(name)?.rateLimit),
  );
  return [...changed.flatMap(({ profile }) => profile.queues), ...limited].map(({ name }) => name);
}
