import { millis, queryOne, type Sql } from '../sql.js';

export interface QueueRows {
  now: number;
  counts: { queue: string; waiting: number; running: number }[];
  /** Jobs that are due, and since when. The task is null for those that have been sent, and wait in the broker. */
  waits: { queue: string; task: string | null; waiting: number; since: number }[];
}

/** The cost follows the number of waiting steps, not of their jobs. */
export function readQueueRows(sql: Sql): Promise<QueueRows> {
  return queryOne(
    sql,
    `SELECT ${millis('now()')} AS now,
       (SELECT coalesce(json_agg(backlog ORDER BY queue), '[]') FROM ${sql.schema}.backlog) AS counts,
       (SELECT coalesce(json_agg(wait ORDER BY task), '[]') FROM (
         SELECT queue, task, sum(count) AS waiting, ${millis('min(range.due_at)')} AS since
         FROM ${sql.schema}.lanes JOIN ${sql.schema}.ranges range USING (run_id, step)
         WHERE range.ready_at <= now() GROUP BY queue, task
         UNION ALL
         SELECT queue, NULL, sum(count), ${millis('min(sent_at)')}
         FROM ${sql.schema}.dispatches WHERE started_at IS NULL GROUP BY queue
       ) wait) AS waits`,
  );
}
