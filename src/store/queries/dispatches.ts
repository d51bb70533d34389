import type { Span } from '../../workflow/children.js';
import { Columns } from '../columns.js';
import { lookUp, type Sql, type Transaction } from '../sql.js';
import { type NodesKey, STEP_ID, stepIdOf, type StepKey } from './keys.js';
import { clockSql } from './workers.js';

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
const GIVEN_ID = lookUp('dispatch.id', 'given.id');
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
     WHERE ${GIVEN_ID} AND dispatch.run_id = given.run_id RETURNING ${DISPATCH}`,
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
  const keys = JSON.stringify(Object.fromEntries(steps.map((step) => [stepIdOf(step), true])));
  sql.write(`UPDATE ${sql.schema}.dispatches SET withdrawn = true WHERE $1::jsonb ? ${STEP_ID}`, [keys]);
}

/** The stopped steps that still have jobs in flight, with the epoch in which those were sent. */
export function readWithdrawnSteps(sql: Sql): Promise<Pick<Dispatch, 'runId' | 'step' | 'epoch'>[]> {
  return sql.query(`SELECT DISTINCT run_id AS "runId", step, epoch FROM ${sql.schema}.dispatches WHERE withdrawn`);
}

// These three hold no run lock, so they pass over a row that is being reported on rather than risk a deadlock.

export function markRunning(sql: Transaction, sightings: Parameters<typeof SIGHTINGS.values>[0]): void {
  if (sightings.length === 0) return;
  sql.write(
    `UPDATE ${sql.schema}.dispatches dispatch
     SET (started_at, running_index, progress) = (given.started_at, given.running_index, given.progress)
     FROM ${SIGHTINGS.given} given WHERE ${GIVEN_ID} AND ${unlockedSql(sql)}
       AND (dispatch.running_index, dispatch.progress) IS DISTINCT FROM (given.running_index, given.progress)`,
    SIGHTINGS.values(sightings),
  );
}

export function markRedelivered(sql: Transaction, tokens: Pick<Dispatch, 'id' | 'runId'>[]): void {
  if (tokens.length === 0) return;
  sql.write(
    `UPDATE ${sql.schema}.dispatches dispatch SET (redelivered, missing_since) = (true, ${clockSql(sql.schema)})
     FROM ${TOKENS.given} given
     WHERE ${GIVEN_ID} AND dispatch.run_id = given.run_id AND NOT redelivered AND ${unlockedSql(sql)}`,
    TOKENS.values(tokens),
  );
}

/** A null `missingSince` marks a dispatch as found. */
export async function markMissing(sql: Sql, absences: Pick<Dispatch, 'id' | 'missingSince'>[]): Promise<void> {
  if (absences.length === 0) return;
  await sql.query(
    `UPDATE ${sql.schema}.dispatches dispatch
     SET (missing_since, redelivered) = (given.missing_since, redelivered AND given.missing_since IS NOT NULL)
     FROM ${ABSENCES.given} given WHERE ${GIVEN_ID} AND ${unlockedSql(sql)}`,
    ABSENCES.values(absences),
  );
}

function unlockedSql({ schema }: Sql): string {
  return `(SELECT true FROM ${schema}.dispatches WHERE id = given.id FOR UPDATE SKIP LOCKED)`;
}
