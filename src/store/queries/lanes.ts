import { Columns } from '../columns.js';
import { millis, type Sql, timestamp, type Transaction } from '../sql.js';
import { deleteOfSteps, ofGivenStep, STEP_ID, STEP_KEY, type StepKey } from './keys.js';
import { type Range, RANGE_FIELDS } from './ranges.js';

// As with ranges, writing needs the dispatch lock.

/** The lines of a queue are numbered from 0 to this. */
export const LAST_LINE = 4;

export interface LaneRow extends StepKey {
  queue: string;
  task: string;
  fallbackQueue: string | null;
  priority: number;
  cap: number | null;
  line: number;
}

/** The earliest that a job of a task is due in a queue. */
export interface Head {
  queue: string;
  task: string;
  readyAt: number;
}

const LANES = new Columns<LaneRow>({
  ...STEP_KEY,
  queue: 'text',
  task: 'text',
  fallbackQueue: 'text',
  priority: 'int',
  cap: 'int',
  line: 'int',
});

export function deleteLanes(sql: Transaction, steps: StepKey[]): void {
  deleteOfSteps(sql, 'lanes', steps);
}

/** Sends each lane to the back of its line if it has ranges, and removes it if it has none. */
export function refreshLanes(sql: Transaction, lanes: LaneRow[], now: number): void {
  if (lanes.length === 0) return;
  sql.write(
    `WITH given AS MATERIALIZED (
       SELECT *, (SELECT min(ready_at) FROM ${sql.schema}.ranges WHERE (run_id, step) = (given.run_id, given.step)) AS due
       FROM ${LANES.given} given
     ), emptied AS (
       DELETE FROM ${sql.schema}.lanes lane USING given
       WHERE given.due IS NULL AND ${ofGivenStep('lane')}
     )
     INSERT INTO ${sql.schema}.lanes (${LANES.names}, ready_at)
     SELECT ${LANES.names}, greatest(due, ${timestamp(LANES.nextParameter)}) FROM given WHERE due IS NOT NULL
     ON CONFLICT (run_id, step) DO UPDATE SET (queue, ready_at) = (excluded.queue, excluded.ready_at)`,
    [...LANES.values(lanes), now],
  );
}

/** SQL for a JSON array of `Head`s. It skips from one to the next in the index, whatever lies between. */
export function headsSql(schema: string): string {
  const firstLane = (where: string) =>
    `SELECT queue, task, ready_at FROM ${schema}.lanes ${where} ORDER BY queue, task, ready_at LIMIT 1`;
  return `(
    WITH RECURSIVE head AS (
      (${firstLane('')})
      UNION ALL
      SELECT next.* FROM head, LATERAL (${firstLane('WHERE (queue, task) > (head.queue, head.task)')}) next
    )
    SELECT coalesce(json_agg(json_build_object('queue', queue, 'task', task, 'readyAt', ${millis('ready_at')})), '[]')
    FROM head
  )`;
}

export interface DueLane extends StepKey {
  readyAt: number;
  ranges: Range[];
}

export interface DueLanesQuery {
  queue: string;
  tasks: string[];
  /** Packs in flight by `stepIdOf`, so that a step at its cap takes no place from others. */
  cappedInFlight: Record<string, number>;
  now: number;
  /** Bounds the lanes of each line, and the ranges of each. */
  limit: number;
}

/** The lanes whose turn it is, each with its due ranges, and when the first lane that is not due yet will be. */
export async function readDueLanes(sql: Sql, { queue, tasks, cappedInFlight, now, limit }: DueLanesQuery) {
  const [found] = await sql.query<{ lanes: DueLane[]; nextAt: number | null }>(
    `SELECT (
       SELECT coalesce(json_agg(lane), '[]') FROM (
         SELECT run_id AS "runId", step, ${millis('ready_at')} AS "readyAt", (
           SELECT coalesce(json_agg(range), '[]') FROM (
             SELECT ${RANGE_FIELDS} FROM ${sql.schema}.ranges range
             WHERE (run_id, step) = (lane.run_id, lane.step) AND ready_at <= ${timestamp('$4')}
             ORDER BY ready_at, first LIMIT $5
           ) range
         ) AS ranges
         FROM generate_series(0, ${LAST_LINE}) AS each (line), LATERAL (
           SELECT run_id, step, ready_at FROM ${sql.schema}.lanes
           WHERE (queue, line) = ($1, each.line) AND ready_at <= ${timestamp('$4')}
             AND array_position($2::text[], task) > 0
             AND (cap IS NULL OR cap > coalesce(($3::jsonb ->> ${STEP_ID})::int, 0))
           ORDER BY priority DESC, ready_at LIMIT $5
         ) lane
       ) lane
     ) AS lanes, (
       SELECT ${millis('min(next)')} FROM unnest($2::text[]) AS given (task), LATERAL (
         SELECT min(ready_at) AS next FROM ${sql.schema}.lanes
         WHERE (queue, task) = ($1, given.task) AND ready_at > ${timestamp('$4')}
       ) later
     ) AS "nextAt"`,
    [queue, tasks, JSON.stringify(cappedInFlight), now, limit],
  );
  return found!;
}

/** Moves a task's lanes out of a queue to the one that the task names, or to their fallback if it names none. */
export async function rerouteLanes(sql: Sql, from: Head, taskQueue: string | undefined): Promise<string[]> {
  const rows = await sql.query<{ queue: string }>(
    `WITH moved AS (
       UPDATE ${sql.schema}.lanes SET queue = coalesce($3, fallback_queue)
       WHERE (queue, task) = ($1, $2) AND fallback_queue IS NOT NULL AND queue <> coalesce($3, fallback_queue)
       RETURNING queue
     ) SELECT DISTINCT queue FROM moved`,
    [from.queue, from.task, taskQueue],
  );
  return rows.map(({ queue }) => queue);
}
