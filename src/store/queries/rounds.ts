import { queryOne, type Sql } from '../sql.js';
import { STEP_ID } from './keys.js';
import { type Head, headsSql } from './lanes.js';
import { rosterRevisionSql } from './workers.js';

/** The increment of the sequence: one value of it gives a transaction this many ids. */
export const IDS_PER_ROUND = 1024;

/** Packs in flight, grouped by all that they count against. */
export interface InFlight {
  queue: string;
  /** The `stepIdOf` a step that has a cap. */
  capped: string | null;
  addressee: string | null;
  count: number;
  jobs: number;
  oldestId: number;
}

export interface Situation {
  firstId: number;
  rosterRevision: string;
  inFlight: InFlight[];
  heads: Head[];
}

/**
 * What a round of dispatch starts from; it needs the dispatch lock. Ids only grow under that lock, so the caller can
 * say below which id nothing is in flight, and dead rows that vacuum may not remove yet are never visited.
 */
export function readSituation(sql: Sql, fromId: number): Promise<Situation> {
  return queryOne(
    sql,
    `SELECT nextval($2::text) AS "firstId", ${rosterRevisionSql(sql.schema)} AS "rosterRevision",
       ${headsSql(sql.schema)} AS heads, (
       SELECT coalesce(json_agg(flight), '[]') FROM (
         SELECT queue, CASE WHEN capped THEN ${STEP_ID} END AS capped, addressee,
           count(*), sum(count) AS jobs, min(id) AS "oldestId"
         FROM ${sql.schema}.dispatches WHERE id >= $1 GROUP BY 1, 2, 3
       ) flight
     ) AS "inFlight"`,
    [fromId, `${sql.schema}.dispatch_ids`],
  );
}
