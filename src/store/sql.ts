import type { Memo } from './memo.js';

/** Somewhere to send statements: the pool, or one transaction. Those sent without waiting share a round trip. */
export interface Sql {
  /** The namespace's schema, quoted. Every table is qualified with it, since a pooler keeps no `search_path`. */
  readonly schema: string;
  readonly memo?: Memo;
  query<Row>(text: string, values?: unknown[]): Promise<Row[]>;
}

export interface Transaction extends Sql {
  readonly memo: Memo;
  /** The database's clock, in whole milliseconds. It never runs ahead of the real one. */
  now(): number;
  /** Sends a statement that returns nothing. If it fails, so does whatever is awaited next, the commit at the latest. */
  write(text: string, values?: unknown[]): void;
}

export async function queryOne<Row>(sql: Sql, text: string, values?: unknown[]): Promise<Row> {
  const [row] = await sql.query<Row>(text, values);
  return row!;
}

/** SQL for a `timestamptz` as milliseconds since 1970. */
export function millis(timestamp: string): string {
  return `round(date_part('epoch', ${timestamp}) * 1000)`;
}

/** SQL for milliseconds since 1970 as a `timestamptz`. */
export function timestamp(milliseconds: string): string {
  return `to_timestamp(${milliseconds}::float8 / 1000)`;
}

/**
 * SQL for `column = value` in a join with a batch, which the planner can only do by looking each value up in the index.
 * A plain equality lets it scan the table and the batch against each other, if it last saw the table empty.
 */
export function lookUp(column: string, value: string): string {
  return `${column} = ANY(ARRAY[${value}])`;
}

/** Holds a lock until the transaction ends, which a pooler allows. `purpose` tells a namespace's locks apart. */
export function lockNamespace(sql: Transaction, purpose: 'dispatch' | 'migrate'): void {
  sql.write('SELECT pg_advisory_xact_lock(hashtextextended($1, 0))', [`flexiq ${purpose} ${sql.schema}`]);
}

export function setLockTimeout(sql: Transaction, timeoutMs: number): void {
  sql.write("SELECT set_config('lock_timeout', $1, true)", [String(timeoutMs)]);
}
