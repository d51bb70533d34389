import { millis, queryOne, type Sql } from '../sql.js';
import { type Head, headsSql } from './lanes.js';
import { rosterRevisionSql } from './workers.js';

export interface Overview {
  now: number;
  rosterRevision: string;
  heads: Head[];
  queuesInFlight: string[];
  hasOverdueNotices: boolean;
}

/** Everything that a sweep might have to act on, in one statement, so that an idle replica costs next to nothing. */
export function readOverview(sql: Sql): Promise<Overview> {
  return queryOne(
    sql,
    `SELECT ${millis('now()')} AS now, ${rosterRevisionSql(sql.schema)} AS "rosterRevision",
       ${headsSql(sql.schema)} AS heads,
       (SELECT coalesce(json_agg(DISTINCT queue), '[]') FROM ${sql.schema}.dispatches) AS "queuesInFlight",
       EXISTS (SELECT FROM ${sql.schema}.outbox WHERE due_at <= now()) AS "hasOverdueNotices"`,
  );
}
