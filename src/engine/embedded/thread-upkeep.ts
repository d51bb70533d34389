/* istanbul ignore file -- runs from its source text, where coverage counters do not exist */
import type { PGlite } from '@electric-sql/pglite';

/**
 * Stands in for autovacuum and the checkpointer, which PGlite lacks. It looks only after there has been activity, and
 * only while `isIdle`, because it shares the client's session.
 */
export function scheduleUpkeep(database: PGlite, isIdle: () => boolean): { noteActivity(): void } {
  const INTERVAL_MS = 1_000;
  // Thresholds that grow with a table keep the cost for each changed row constant.
  const CHORES = `
    SELECT format('VACUUM (ANALYZE) %s', oid::regclass) FROM pg_class
    WHERE relkind IN ('r', 't') AND pg_stat_get_dead_tuples(oid) > 200 + 0.2 * reltuples
    UNION ALL
    SELECT format('ANALYZE %s', oid::regclass) FROM pg_class
    WHERE relkind = 'r' AND pg_stat_get_dead_tuples(oid) <= 200 + 0.2 * reltuples
      AND pg_stat_get_mod_since_analyze(oid) > 200 + 0.5 * reltuples
    UNION ALL
    SELECT 'CHECKPOINT' FROM pg_control_checkpoint() WHERE pg_current_wal_insert_lsn() - redo_lsn > 32 * 2 ^ 20`;

  let timer: NodeJS.Timeout | undefined;
  let due = false;

  // PGlite's promises wait for no I/O, so no message from the client is handled before this ends.
  const runIfDue = async () => {
    if (!due || !isIdle()) return;
    due = false;
    try {
      await database.exec('SELECT pg_stat_force_next_flush()');
      const [chores] = await database.exec(CHORES, { rowMode: 'array' });
      for (const chore of chores?.rows ?? []) await database.exec(String(chore[0]));
    } catch {
      // Whatever stops a chore, such as a full disk, fails the client's queries too. The next round tries again.
    }
    timer = undefined;
  };

  return {
    noteActivity() {
      timer ??= setTimeout(() => {
        due = true;
        void runIfDue();
      }, INTERVAL_MS);
      if (due) void runIfDue();
    },
  };
}
