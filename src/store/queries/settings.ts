import type { Limits } from '../../workflow/plan.js';
import type { Sql } from '../sql.js';

export async function recordLimits(sql: Sql, limits: Limits): Promise<void> {
  await sql.query(
    `INSERT INTO ${sql.schema}.settings VALUES (true, $1) ON CONFLICT (id) DO UPDATE SET limits = excluded.limits`,
    [JSON.stringify(limits)],
  );
}

/** Undefined until a tracker has booted. */
export async function readLimits(sql: Sql): Promise<Limits | undefined> {
  const [row] = await sql.query<{ limits: Limits }>(`SELECT limits FROM ${sql.schema}.settings`);
  return row?.limits;
}
