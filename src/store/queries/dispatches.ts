import type { Span } from '../../workflow/children.js';
import { Columns } from '../columns.js';
import { millis, queryOne, type Sql, type Transaction, timestamp } from '../sql.js';
import { type Head, headsSql, type StepKey } from './backlog.js';
import type { NodesKey } from './nodes.js';
import { clockSql, rosterRevisionSql } from './workers.js';

export interface Dispatch extends NodesKey, Span {
  id: number;
  rootId: string;
  epoch: number;
  attempts: number;
  interruptions: number;
  sentAt: number;
  queue: string;
  capped: boolean;
  limited: boolean;
  addressee: string | null;
  startedAt: number | null;
  runningIndex: number | null;
  progress: number | null;
  withdrawn: boolean;
  redelivered: boolean;
  missingSince: number | null;
}

/** The increment of the sequence: one value of it gives a transaction this many ids. */
export const IDS_PER_ROUND = 1024;

const DISPATCHES = new Columns<Dispatch>({
  id: 'bigint',
  rootId: 'uuid',
  runId: 'uuid',
  step: 'int',
  generation: 'int',
  epoch: 'int',
  first: 'int',
  count: 'int',
  attempts: 'int',
  interruptions: 'int',
  sentAt: 'time',
  queue: 'text',
  capped: 'boolean',
  limited: 'boolean',
  addressee: 'uuid',
  startedAt: 'time',
  runningIndex: 'int',
  progress: 'float8',
  withdrawn: 'boolean',
  redelivered: 'boolean',
  missingSince: 'bigint',
});
const DISPATCH = DISPATCHES.of('dispatch');
const TOKENS = new Columns<Pick<Dispatch, 'id' | 'runId'>>({ id: 'bigint', runId: 'uuid' });
const SIGHTINGS = new Columns<Pick<Dispatch, 'id' | 'startedAt' | 'runningIndex' | 'progress'>>({
  id: 'bigint',
  startedAt: 'time',
  runningIndex: 'int',
  progress: 'float8',
});
const ABSENCES = new Columns<Pick<Dispatch, 'id' | 'missingSince'>>({ id: 'bigint', missingSince: 'bigint' });

export function insertDispatches(sql: Transaction, dispatches: Dispatch[]): void {
  if (dispatches.length === 0) return;
  const text = `INSERT INTO ${sql.schema}.dispatches (${DISPATCHES.names}) ${DISPATCHES.given}`;
  sql.write(text, DISPATCHES.values(dispatches));
}

/** Removes and returns those that are still in flight. Their runs must be locked. */
export function takeDispatches(sql: Sql, tokens: Pick<Dispatch, 'id' | 'runId'>[]): Promise<Dispatch[]> {
  return sql.query(
    `DELETE FROM ${sql.schema}.dispatches dispatch USING ${TOKENS.given} given
     WHERE (dispatch.id, dispatch.run_id) = (given.id, given.run_id) RETURNING ${DISPATCH}`,
    TOKENS.values(tokens),
  );
}

/** All that is in flight, or that of some runs. It is never more than the windows of the queues. */
export function readDispatches(sql: Sql, runIds?: string[]): Promise<Dispatch[]> {
  const text = `SELECT ${DISPATCH} FROM ${sql.schema}.dispatches dispatch WHERE $1::uuid[] IS NULL OR run_id = ANY($1)`;
  return sql.query(text, [runIds]);
}

/** Needs the locks of the runs, and the dispatch lock. */
export function markWithdrawn(sql: Transaction, steps: StepKey[]): void {
  const keys = JSON.stringify(Object.fromEntries(steps.map(({ runId, step }) => [`${runId}/${step}`, true])));
  sql.write(`UPDATE ${sql.schema}.dispatches SET withdrawn = true WHERE $1::jsonb ? (run_id || '/' || step)`, [keys]);
}

/** The stopped steps that still have jobs in flight, with the epoch in which those were sent. */
export function readWithdrawnSteps(sql: Sql): Promise<Pick<Dispatch, 'runId' | 'step' | 'epoch'>[]> {
  return sql.query(`SELECT DISTINCT run_id AS "runId", step, epoch FROM ${sql.schema}.dispatches WHERE withdrawn`);
}

/** Messages in flight, grouped by all that they count against. */
export interface InFlight {
  queue: string;
  /** `<run id>/<step>` of a step that has a cap. */
  capped: string | null;
  addressee: string | null;
  count: number;
  jobs: number;
  oldestId: number;
}

export interface Round {
  firstId: number;
  rosterRevision: string;
  inFlight: InFlight[];
  heads: Head[];
}

/**
 * What a round of dispatch starts from; it needs the dispatch lock. Ids only grow under that lock, so the caller can
 * say below which id nothing is in flight, and dead rows that vacuum may not remove yet are never visited.
 */
export function beginRound(sql: Sql, fromId: number): Promise<Round> {
  return queryOne(
    sql,
    `SELECT nextval($2::text) AS "firstId", ${rosterRevisionSql(sql.schema)} AS "rosterRevision",
       ${headsSql(sql.schema)} AS heads, (
       SELECT coalesce(json_agg(flight), '[]') FROM (
         SELECT queue, CASE WHEN capped THEN run_id || '/' || step END AS capped, addressee,
           count(*), sum(count) AS jobs, min(id) AS "oldestId"
         FROM ${sql.schema}.dispatches WHERE id >= $1 GROUP BY 1, 2, 3
       ) flight
     ) AS "inFlight"`,
    [fromId, `${sql.schema}.dispatch_ids`],
  );
}

// These three hold no run lock, so they pass over a row that is being reported on rather than risk a deadlock.

export function markRunning(sql: Transaction, sightings: Parameters<typeof SIGHTINGS.values>[0]): void {
  if (sightings.length === 0) return;
  sql.write(
    `UPDATE ${sql.schema}.dispatches dispatch
     SET (started_at, running_index, progress) = (given.started_at, given.running_index, given.progress)
     FROM ${SIGHTINGS.given} given WHERE dispatch.id = given.id AND ${unlockedSql(sql)}
       AND (dispatch.running_index, dispatch.progress) IS DISTINCT FROM (given.running_index, given.progress)`,
    SIGHTINGS.values(sightings),
  );
}

export function markRedelivered(sql: Transaction, tokens: Pick<Dispatch, 'id' | 'runId'>[]): void {
  if (tokens.length === 0) return;
  sql.write(
    `UPDATE ${sql.schema}.dispatches dispatch SET (redelivered, missing_since) = (true, ${clockSql(sql.schema)})
     FROM ${TOKENS.given} given
     WHERE (dispatch.id, dispatch.run_id) = (given.id, given.run_id) AND NOT redelivered AND ${unlockedSql(sql)}`,
    TOKENS.values(tokens),
  );
}

/** A null `missingSince` marks a dispatch as found. */
export async function markMissing(sql: Sql, absences: Pick<Dispatch, 'id' | 'missingSince'>[]): Promise<void> {
  if (absences.length === 0) return;
  await sql.query(
    `UPDATE ${sql.schema}.dispatches dispatch
     SET (missing_since, redelivered) = (given.missing_since, redelivered AND given.missing_since IS NOT NULL)
     FROM ${ABSENCES.given} given WHERE dispatch.id = given.id AND ${unlockedSql(sql)}`,
    ABSENCES.values(absences),
  );
}

function unlockedSql({ schema }: Sql): string {
  return `(SELECT true FROM ${schema}.dispatches WHERE id = given.id FOR UPDATE SKIP LOCKED)`;
}

export interface Start extends Span {
  queue: string;
  startedAt: number;
  dispatchId: number;
}

const STARTS = new Columns<Start>({
  queue: 'text',
  startedAt: 'time',
  dispatchId: 'bigint',
  first: 'int',
  count: 'int',
});

export function startOf({ id, queue, first, count }: Dispatch, startedAt: number): Start {
  return { queue, startedAt, dispatchId: id, first, count };
}

export function insertStarts(sql: Transaction, starts: Start[]): void {
  if (starts.length === 0) return;
  sql.write(`INSERT INTO ${sql.schema}.starts (${STARTS.names}) ${STARTS.given}`, STARTS.values(starts));
}

/** Counts a queue's starts after `since`, and forgets the others. Jobs in flight that may yet start count too. */
export function countStarts(sql: Sql, queue: string, since: number, fromId: number) {
  return queryOne<{ count: number; earliest: number | null }>(
    sql,
    `WITH forgotten AS (DELETE FROM ${sql.schema}.starts WHERE queue = $1 AND started_at <= ${timestamp('$2')})
     SELECT coalesce(sum(count), 0) AS count, ${millis('min(started_at)')} AS earliest FROM (
       SELECT started_at, count FROM ${sql.schema}.starts WHERE queue = $1 AND started_at > ${timestamp('$2')}
       UNION ALL
       SELECT CASE count WHEN 1 THEN started_at END, count FROM ${sql.schema}.dispatches
       WHERE id >= $3 AND queue = $1 AND (count > 1 OR started_at IS NULL OR started_at > ${timestamp('$2')})
     ) start`,
    [queue, since, fromId],
  );
}
