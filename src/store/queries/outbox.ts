import { type Sql, timestamp, type Transaction } from '../sql.js';

export function insertNotices(sql: Transaction, id: string, notices: object, dueAt: number): void {
  const text = `INSERT INTO ${sql.schema}.outbox (id, notices, due_at) VALUES ($1, $2, ${timestamp('$3')})`;
  sql.write(text, [id, JSON.stringify(notices), dueAt]);
}

/** Takes the oldest overdue entries, and puts them off so that no other tracker takes them meanwhile. */
export function claimOverdueNotices<Notices>(sql: Sql, forMs: number, limit: number) {
  return sql.query<{ id: string; notices: Notices }>(
    `UPDATE ${sql.schema}.outbox SET due_at = now() + $1 * interval '1 millisecond'
     WHERE id = ANY(ARRAY(
       SELECT id FROM ${sql.schema}.outbox WHERE due_at <= now() ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED
     )) RETURNING id, notices`,
    [forMs, limit],
  );
}

export async function deleteNotices(sql: Sql, ids: string[]): Promise<void> {
  await sql.query(`DELETE FROM ${sql.schema}.outbox WHERE id = ANY($1)`, [ids]);
}
