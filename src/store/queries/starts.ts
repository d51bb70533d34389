import type { Span } from '../../workflow/children.js';
import { Columns } from '../columns.js';
import { millis, queryOne, type Sql, timestamp, type Transaction } from '../sql.js';
import type { Dispatch } from './dispatches.js';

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
