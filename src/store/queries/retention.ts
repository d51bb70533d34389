import type { RunState } from '../../workflow/state.js';
import type { Sql } from '../sql.js';

/**
 * Deletes top-level runs that ended in `state` more than `keepMs` ago, and returns how many. From then on nothing can
 * lock their trees, so the rest of each can go a little at a time.
 */
export async function buryExpiredRuns(sql: Sql, state: RunState, keepMs: number, limit: number): Promise<number> {
  const buried = await sql.query(
    `WITH expired AS (
       DELETE FROM ${sql.schema}.runs WHERE id = ANY(ARRAY(
         SELECT id FROM ${sql.schema}.runs
         WHERE parent_id IS NULL AND state = $1 AND completed_at < now() - $2 * interval '1 millisecond'
         ORDER BY completed_at LIMIT $3 FOR UPDATE SKIP LOCKED
       )) RETURNING id
     ) INSERT INTO ${sql.schema}.tombstones SELECT id FROM expired RETURNING run_id`,
    [state, keepMs, limit],
  );
  return buried.length;
}

export async function lockTombstones(sql: Sql, limit: number): Promise<string[]> {
  const text = `SELECT run_id AS id FROM ${sql.schema}.tombstones ORDER BY run_id LIMIT $1 FOR UPDATE SKIP LOCKED`;
  return (await sql.query<{ id: string }>(text, [limit])).map(({ id }) => id);
}

/** Deletes up to `limit` rows of each kind that belong to buried runs, and the tombstones once that is all of them. */
export async function purgeBuriedRuns(sql: Sql, runIds: string[], limit: number): Promise<void> {
  const { schema } = sql;
  const purge = (table: string, column: string, returning = '1') => `
    DELETE FROM ${schema}.${table}
    WHERE ctid = ANY(ARRAY(SELECT ctid FROM ${schema}.${table} WHERE ${column} = ANY($1) LIMIT $2))
    RETURNING ${returning}`;
  await sql.query(
    `WITH nodes AS (${purge('nodes', 'run_id')}), ranges AS (${purge('ranges', 'run_id')}),
       payloads AS (${purge('payloads', 'root_id')}), children AS (${purge('runs', 'parent_id', 'id')}),
       buried AS (INSERT INTO ${schema}.tombstones SELECT id FROM children)
     DELETE FROM ${schema}.tombstones WHERE run_id = ANY($1) AND $2 > greatest(
       (SELECT count(*) FROM nodes), (SELECT count(*) FROM ranges),
       (SELECT count(*) FROM payloads), (SELECT count(*) FROM children))`,
    [runIds, limit],
  );
}
