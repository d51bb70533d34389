import type { Span } from '../../workflow/children.js';
import { millis, queryOne, type Sql, timestamp } from '../sql.js';
import { IN_STEP, type NodesKey } from './keys.js';
import type { PayloadKey } from './payloads.js';

// What operators' tools read. Each statement has a bound that does not depend on the width of a step.

/** Cuts the indexes of a step into parts of one size. */
export interface Parts {
  width: number;
  size: number;
  /** How many rows to read in each, at most. */
  limit: number;
}

export interface ErrorHead {
  index: number;
  /** The start of the error's JSON text, without its stack. */
  head: string;
}

const ERROR_HEAD = `split_part(left(error, 1500), ',"stack":', 1) AS head`;

/** SQL for the first failed rows of each part, as `node`. */
function failedByPartSql({ schema }: Sql, columns: string): string {
  return `generate_series(0, $4::int - 1, $5::int) AS part (first), LATERAL (
    SELECT ${columns} FROM ${schema}.nodes
    WHERE ${IN_STEP} AND index >= part.first AND index < part.first + $5 AND retryable AND status = 'failed'
    ORDER BY index LIMIT $6
  ) node`;
}

function partValues({ runId, step, generation }: NodesKey, { width, size, limit }: Parts): unknown[] {
  return [runId, step, generation, width, size, limit];
}

/** For each part that has failed nodes: where it starts, how many were read, and the index of the last of those. */
export function countFailedByPart(sql: Sql, key: NodesKey, parts: Parts): Promise<(Span & { last: number })[]> {
  const text = `SELECT part.first, count(*), max(index) AS last FROM ${failedByPartSql(sql, 'index')} GROUP BY 1`;
  return sql.query(text, partValues(key, parts));
}

/** In index order. */
export function readFailedByPart(sql: Sql, key: NodesKey, parts: Parts): Promise<ErrorHead[]> {
  const text = `SELECT node.* FROM ${failedByPartSql(sql, `index, ${ERROR_HEAD}`)} ORDER BY index`;
  return sql.query(text, partValues(key, parts));
}

/** The last errors of jobs that wait for another attempt, among the `limit` ranges that are due last. */
export async function readRetrying(sql: Sql, { runId, step, generation }: NodesKey, limit: number) {
  const rows = await sql.query<{ index: number; head: string | null }>(
    `SELECT first AS index, (
       SELECT ${ERROR_HEAD} FROM ${sql.schema}.nodes WHERE ${IN_STEP} AND index = range.first AND status = 'pending'
     ) FROM (
       SELECT first FROM ${sql.schema}.ranges WHERE (run_id, step) = ($1, $2) ORDER BY ready_at DESC LIMIT $4
     ) range ORDER BY first`,
    [runId, step, generation, limit],
  );
  return { errors: rows.filter((row): row is ErrorHead => row.head !== null), complete: rows.length < limit };
}

export interface Throughput {
  count: number;
  /** When the first of them started. */
  since: number | null;
}

/** Of the `limit` rows below an index, those that have settled: all of them, and those that did so after a time. */
export function readThroughput(sql: Sql, key: NodesKey, sample: { below: number; limit: number; after: number }) {
  const throughput = (filter: string) =>
    `json_build_object('count', count(*) FILTER (WHERE ${filter}),
       'since', ${millis(`min(started_at) FILTER (WHERE ${filter})`)})`;
  return queryOne<{ all: Throughput; recent: Throughput }>(
    sql,
    `SELECT ${throughput('completed_at IS NOT NULL')} AS "all", ${throughput(`completed_at > ${timestamp('$6')}`)} AS recent
     FROM (
       SELECT started_at, completed_at FROM ${sql.schema}.nodes WHERE ${IN_STEP} AND index < $4
       ORDER BY index DESC LIMIT $5
     ) node`,
    [key.runId, key.step, key.generation, sample.below, sample.limit, sample.after],
  );
}

/** The start of the chunk that holds an item. Bodies are stored uncompressed, so the rest of it is not read. */
export async function readChunkStart(sql: Sql, { rootId, id }: PayloadKey, item: number, length: number) {
  const [chunk] = await sql.query<{ start: string; bytes: number }>(
    `SELECT substr(body, 1, $4) AS start, octet_length(body) AS bytes FROM ${sql.schema}.payloads
     WHERE (root_id, id) = ($1, $2) AND first <= $3 ORDER BY first DESC LIMIT 1`,
    [rootId, id, item, length],
  );
  return chunk;
}

/** The names of top-level runs. It skips from one to the next in the index, whatever lies between. */
export async function readWorkflowNames(sql: Sql, limit: number): Promise<string[]> {
  const firstName = (where: string) => `SELECT min(name) FROM ${sql.schema}.runs WHERE parent_id IS NULL ${where}`;
  const rows = await sql.query<{ name: string }>(
    `WITH RECURSIVE found (name) AS (
       ${firstName('')}
       UNION ALL
       SELECT (${firstName('AND name > found.name')}) FROM found WHERE name IS NOT NULL
     )
     SELECT name FROM found WHERE name IS NOT NULL LIMIT $1`,
    [limit],
  );
  return rows.map(({ name }) => name);
}
