import type { Presence, WorkerProfile } from '../../workflow/profile.js';
import { Columns } from '../columns.js';
import { millis, queryOne, type Sql, timestamp, type Transaction } from '../sql.js';

export interface Lease extends Pick<Presence, 'id' | 'leaseMs' | 'held' | 'reached'> {
  heard: number;
  queues: WorkerProfile['queues'];
}

export interface RosterRows {
  revision: string;
  workers: (Pick<Presence, 'id' | 'revision' | 'leaseMs' | 'profile'> & { seenAt: number })[];
  tasks: { name: string; queue: string | null }[];
}

const WORKERS = new Columns<Presence>({
  id: 'uuid',
  sequence: 'bigint',
  revision: 'bigint',
  leaseMs: 'int',
  profile: 'json',
  held: 'json',
  reached: 'json',
});
const TASKS = new Columns<WorkerProfile['tasks'][number]>({ name: 'text', queue: 'text' });

/** SQL for the time on the lease clock. */
export function clockSql(schema: string): string {
  return `(SELECT now FROM ${schema}.clock)`;
}

function liveWorkersSql(schema: string): string {
  return `${schema}.workers WHERE heard + lease_ms >= ${clockSql(schema)}`;
}

/** SQL for a text that changes whenever the live workers, or what they offer, do. */
export function rosterRevisionSql(schema: string): string {
  return `(SELECT coalesce(sum(revision), 0)::text FROM ${liveWorkersSql(schema)})`;
}

export async function readRosterRevision(sql: Sql): Promise<string> {
  return (await queryOne<{ revision: string }>(sql, `SELECT ${rosterRevisionSql(sql.schema)} AS revision`, []))
    .revision;
}

export function readRoster(sql: Sql): Promise<RosterRows> {
  return queryOne(
    sql,
    `SELECT ${rosterRevisionSql(sql.schema)} AS revision,
       (SELECT coalesce(json_agg(task), '[]') FROM ${sql.schema}.tasks task) AS tasks,
       (SELECT coalesce(json_agg(worker), '[]') FROM (
         SELECT id, revision, lease_ms AS "leaseMs", profile, ${millis('seen_at')} AS "seenAt" FROM ${liveWorkersSql(sql.schema)} ORDER BY id
       ) worker) AS workers`,
  );
}

/** Keeps each heartbeat that is newer than the one stored. No worker may be given twice. */
export function recordNewerHeartbeats(sql: Transaction, heartbeats: Presence[]): void {
  if (heartbeats.length === 0) return;
  sql.write(
    `INSERT INTO ${sql.schema}.workers AS worker (${WORKERS.names}, heard, seen_at)
     SELECT *, ${clockSql(sql.schema)}, now() FROM ${WORKERS.given} given ORDER BY id
     ON CONFLICT (id) DO UPDATE SET (sequence, revision, profile, held, reached, heard, seen_at) = (
       excluded.sequence, excluded.revision, excluded.profile, excluded.held, excluded.reached, excluded.heard,
       excluded.seen_at)
     WHERE worker.sequence < excluded.sequence`,
    WORKERS.values(heartbeats),
  );
}

export function recordTasks(sql: Transaction, tasks: WorkerProfile['tasks']): void {
  if (tasks.length === 0) return;
  sql.write(
    `INSERT INTO ${sql.schema}.tasks (${TASKS.names}) SELECT DISTINCT ON (name) * FROM ${TASKS.given} given ORDER BY name
     ON CONFLICT (name) DO UPDATE SET queue = excluded.queue`,
    TASKS.values(tasks),
  );
}

/**
 * Moves the lease clock by the time since the last tick, but never by more than two intervals: a gap between ticks is
 * an outage, in which no heartbeat could get through either. Returns nothing if another tracker has just moved it.
 * A tick from far in the past is taken too, or a wall clock that was set back would stop all leases until it caught up.
 */
export async function advanceClock(sql: Sql, tickedAt: number, intervalMs: number) {
  const gap = `($1::float8 - ${millis('ticked_at')})`;
  const [advanced] = await sql.query<{ clock: number; lagMs: number; anyInFlight: boolean; leases: Lease[] }>(
    `UPDATE ${sql.schema}.clock SET now = now + least(greatest(${gap}, 0), 2 * $2::float8), ticked_at = ${timestamp('$1')}
     WHERE ${gap} NOT BETWEEN -60 * $2::float8 AND $2::float8 / 2
     RETURNING now AS clock, greatest(${millis('now()')} - $1, 0) AS "lagMs",
       EXISTS (SELECT FROM ${sql.schema}.dispatches) AS "anyInFlight", (
       SELECT coalesce(json_agg(worker), '[]')
       FROM (SELECT id, lease_ms AS "leaseMs", held, reached, heard, profile -> 'queues' AS queues
         FROM ${sql.schema}.workers) worker
     ) AS leases`,
    [tickedAt, intervalMs],
  );
  return advanced;
}

export async function deleteSilentWorkers(sql: Sql, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  await sql.query(
    `DELETE FROM ${sql.schema}.workers WHERE id = ANY($1) AND heard + lease_ms < ${clockSql(sql.schema)}`,
    [ids],
  );
}

export async function deleteAllWorkers(sql: Sql): Promise<WorkerProfile[]> {
  const rows = await sql.query<Pick<Presence, 'profile'>>(`DELETE FROM ${sql.schema}.workers RETURNING profile`);
  return rows.map(({ profile }) => profile);
}
