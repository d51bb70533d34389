import { millis, type Sql } from '../sql.js';

// The cost of these follows the number of waiting steps, not of their jobs.

export function readBacklog(sql: Sql): Promise<{ queue: string; waiting: number; running: number }[]> {
  return sql.query(`SELECT queue, waiting, running FROM ${sql.schema}.backlog ORDER BY queue`);
}

/** Jobs that are due, and the longest that one has been. The task is null for those that wait in the broker. */
export function readWaits(sql: Sql): Promise<{ queue: string; task: string | null; waiting: number; ms: number }[]> {
  return sql.query(
    `SELECT queue, task, sum(count) AS waiting, ${millis('now() - min(due_at)')} AS ms
     FROM ${sql.schema}.lanes JOIN ${sql.schema}.ranges range USING (run_id, step)
     WHERE range.ready_at <= now() GROUP BY queue, task
     UNION ALL
     SELECT queue, NULL, sum(count), ${millis('now() - min(sent_at)')}
     FROM ${sql.schema}.dispatches WHERE started_at IS NULL GROUP BY queue
     ORDER BY task`,
  );
}

export async function readNow(sql: Sql): Promise<number> {
  return (await sql.query<{ now: number }>(`SELECT ${millis('now()')} AS now`))[0]!.now;
}
