import { Loop } from '../base/loop.js';
import type { Database } from '../store/database.js';
import { buryExpiredRuns, lockTombstones, purgeBuriedRuns } from '../store/queries/retention.js';

export interface RetentionPolicy {
  completedMs?: number;
  /** For cancelled runs too. */
  failedMs?: number;
}

const RUNS_PER_BATCH = 200;
const ROWS_PER_BATCH = 5_000;
const MIN_INTERVAL_MS = 1_000;
const MAX_INTERVAL_MS = 60_000;

/** Deletes the runs that the policy no longer keeps, in short transactions that hold no lock a tracker needs. */
export function retentionLoop(database: Database, { completedMs, failedMs }: RetentionPolicy): Loop | undefined {
  const shortestMs = Math.min(completedMs ?? Infinity, failedMs ?? Infinity);
  if (shortestMs === Infinity) return undefined;
  const periods = [
    ['completed', completedMs],
    ['failed', failedMs],
    ['cancelled', failedMs],
  ] as const;

  const deleteSome = () =>
    database.transaction(async (transaction) => {
      const buried = await lockTombstones(transaction, RUNS_PER_BATCH);
      if (buried.length > 0) {
        await purgeBuriedRuns(transaction, buried, ROWS_PER_BATCH);
        return true;
      }
      const counts = await Promise.all(
        periods.map(async ([state, ms]) => ms !== undefined && buryExpiredRuns(transaction, state, ms, RUNS_PER_BATCH)),
      );
      return counts.some(Boolean);
    });

  return new Loop({
    name: 'Retention',
    intervalMs: Math.min(Math.max(shortestMs / 10, MIN_INTERVAL_MS), MAX_INTERVAL_MS),
    run: async () => ((await deleteSome()) ? 0 : undefined),
  });
}
