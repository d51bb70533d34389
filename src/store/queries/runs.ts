import { createHash } from 'node:crypto';
import { type Run, RUN_STATES, type RunState } from '../../workflow/state.js';
import { Columns } from '../columns.js';
import { recallOrRead } from '../memo.js';
import { lookUp, queryOne, type Sql, type Transaction } from '../sql.js';

export interface NewRun extends Run {
  keyHash: string | null;
  input: string | null;
}

const CHANGING = {
  id: 'uuid',
  state: 'text',
  steps: 'json',
  epoch: 'int',
  cancels: 'int',
  completedAt: 'time',
} as const;
const FIXED = {
  rootId: 'uuid',
  parentId: 'uuid',
  origin: 'json',
  name: 'text',
  plan: 'json',
  defaults: 'json',
  inputBytes: 'int',
  trace: 'json',
  createdAt: 'time',
} as const;

const CHANGES = new Columns<Pick<Run, keyof typeof CHANGING>>(CHANGING);
const NEW_RUNS = new Columns<NewRun>({ ...CHANGING, ...FIXED, keyHash: 'text', input: 'text' });
const RUN = new Columns<Run>({ ...CHANGING, ...FIXED }).of('run');

export function hashKey(idempotencyKey: string): string {
  return createHash('sha256').update(idempotencyKey, 'utf16le').digest('base64url');
}

export function insertNewRuns(sql: Transaction, runs: NewRun[]): void {
  if (runs.length > 0) sql.write(insertionSql(sql), NEW_RUNS.values(runs));
}

/** Returns the ids of those that went in: the others' id, or name and key, were there already. */
export async function insertAbsentRuns(sql: Sql, runs: NewRun[]): Promise<Set<string>> {
  const text = `${insertionSql(sql)} ON CONFLICT DO NOTHING RETURNING id`;
  return new Set((await sql.query<{ id: string }>(text, NEW_RUNS.values(runs))).map(({ id }) => id));
}

function insertionSql({ schema }: Sql): string {
  return `INSERT INTO ${schema}.runs (${NEW_RUNS.names}) ${NEW_RUNS.given}`;
}

export async function findRunIdByKey(sql: Sql, name: string, keyHash: string): Promise<string | undefined> {
  const text = `SELECT id FROM ${sql.schema}.runs WHERE key_hash = $1 AND name = $2`;
  return (await sql.query<{ id: string }>(text, [keyHash, name]))[0]?.id;
}

/** Locks in id order, as everything does that takes more than one. */
export function lockRuns(sql: Sql, ids: string[]): Promise<Run[]> {
  return sql.query(`SELECT ${RUN} FROM ${sql.schema}.runs run WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE`, [ids]);
}

export function readRuns(sql: Sql, ids: string[]): Promise<Run[]> {
  return sql.query(`SELECT ${RUN} FROM ${sql.schema}.runs run WHERE id = ANY($1)`, [ids]);
}

export function readRunningChildren(sql: Sql, parentIds: string[]): Promise<Run[]> {
  const text = `SELECT ${RUN} FROM ${sql.schema}.runs run WHERE parent_id = ANY($1) AND state = 'running'`;
  return sql.query(text, [parentIds]);
}

/** Those of `ids` that have ended or do not exist. */
export async function findNotRunning(sql: Sql, ids: string[]): Promise<string[]> {
  const rows = await sql.query<{ id: string }>(
    `SELECT id FROM unnest($1::uuid[]) AS given (id)
     WHERE (SELECT state FROM ${sql.schema}.runs WHERE id = given.id) IS DISTINCT FROM 'running'`,
    [ids],
  );
  return rows.map(({ id }) => id);
}

export async function countRunningRuns(sql: Sql): Promise<number> {
  const text = `SELECT count(*) FROM ${sql.schema}.runs WHERE parent_id IS NULL AND state = 'running'`;
  return (await queryOne<{ count: number }>(sql, text)).count;
}

/** Stowed, by run id. Null for a run that has none, or is gone. */
export async function readInputs(sql: Sql, ids: string[]): Promise<Map<string, string | null>> {
  const read = async (missing: string[]) => {
    const text = `SELECT (SELECT input FROM ${sql.schema}.runs WHERE id = given.id) FROM unnest($1::uuid[]) AS given (id)`;
    return (await sql.query<{ input: string | null }>(text, [missing])).map(({ input }) => input);
  };
  const inputs = await recallOrRead(sql, ids, (memo, id) => memo.inputs.get(id), read);
  return new Map(ids.map((id, position) => [id, inputs[position]!]));
}

export function updateLockedRuns(sql: Transaction, runs: Run[]): void {
  if (runs.length === 0) return;
  sql.write(
    `UPDATE ${sql.schema}.runs run
     SET (state, steps, epoch, cancels, completed_at) =
       (given.state, given.steps, given.epoch, given.cancels, given.completed_at)
     FROM ${CHANGES.given} given WHERE ${lookUp('run.id', 'given.id')}`,
    CHANGES.values(runs),
  );
}

export interface RunFilter {
  name?: string;
  state?: RunState;
  idempotencyKey?: string;
  parentRunId?: string;
  before?: string;
  limit: number;
}

/**
 * Newest first. Each state is read from its own stretch of an index, so no filter has to scan. A range of states keeps
 * `state` in the order, where an equality would let the planner walk the primary key in search of a rare one.
 */
export function listRuns(sql: Sql, filter: RunFilter): Promise<Run[]> {
  const values: unknown[] = [filter.state ? [filter.state] : RUN_STATES, filter.limit];
  const where = (test: string, value: unknown) => (value === undefined ? '' : `AND ${test} $${values.push(value)}`);
  const key = filter.idempotencyKey === undefined ? undefined : hashKey(filter.idempotencyKey);
  return sql.query(
    `SELECT ${RUN} FROM unnest($1::text[]) AS given (state), LATERAL (
       SELECT * FROM ${sql.schema}.runs
       WHERE state BETWEEN given.state AND given.state ${where('parent_id =', filter.parentRunId) || 'AND parent_id IS NULL'}
         ${where('name =', filter.name)} ${where('key_hash =', key)} ${where('id <', filter.before)}
       ORDER BY state DESC, id DESC LIMIT $2
     ) run ORDER BY run.id DESC LIMIT $2`,
    values,
  );
}
