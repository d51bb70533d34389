import type { Span } from '../../workflow/children.js';
import { Columns } from '../columns.js';
import { millis, type Sql, type Transaction, timestamp } from '../sql.js';

// Everything here that writes needs the dispatch lock, except on a run that no one else can see yet.

export interface StepKey {
  runId: string;
  step: number;
}

export interface Range extends Span {
  readyAt: number;
  dueAt: number;
  attempts: number;
  interruptions: number;
}

export interface LaneRow extends StepKey {
  queue: string;
  task: string;
  fallbackQueue: string | null;
  priority: number;
  cap: number | null;
  crowded: boolean;
}

/** The earliest that a job of a task is due in a queue. */
export interface Head {
  queue: string;
  task: string;
  readyAt: number;
}

const KEY = { runId: 'uuid', step: 'int' } as const;
const RANGE = {
  first: 'int',
  count: 'int',
  readyAt: 'time',
  dueAt: 'time',
  attempts: 'int',
  interruptions: 'int',
} as const;

const STEPS = new Columns<StepKey>(KEY);
const RANGES = new Columns<StepKey & Range>({ ...KEY, ...RANGE });
const RANGE_FIELDS = new Columns<Range>(RANGE).of('range');
const LANES = new Columns<LaneRow>({
  ...KEY,
  queue: 'text',
  task: 'text',
  fallbackQueue: 'text',
  priority: 'int',
  cap: 'int',
  crowded: 'boolean',
});

/** Jobs that are due at `dueAt` and have lost no worker. */
export function rangeOf({ first, count }: Span, dueAt: number, attempts = 0): Range {
  return { first, count, readyAt: dueAt, dueAt, attempts, interruptions: 0 };
}

export function insertRanges(sql: Transaction, ranges: (StepKey & Range)[]): void {
  if (ranges.length === 0) return;
  sql.write(`INSERT INTO ${sql.schema}.ranges (${RANGES.names}) ${RANGES.given}`, RANGES.values(ranges));
}

export function deleteRanges(sql: Transaction, ranges: (StepKey & Range)[]): void {
  if (ranges.length === 0) return;
  sql.write(
    `DELETE FROM ${sql.schema}.ranges range USING ${RANGES.given} given
     WHERE (range.run_id, range.step, range.ready_at, range.first) = (given.run_id, given.step, given.ready_at, given.first)`,
    RANGES.values(ranges),
  );
}

export function deleteRangesOfSteps(sql: Transaction, steps: StepKey[]): void {
  deleteOfSteps(sql, 'ranges', steps);
}

export function deleteLanes(sql: Transaction, steps: StepKey[]): void {
  deleteOfSteps(sql, 'lanes', steps);
}

function deleteOfSteps(sql: Transaction, table: 'lanes' | 'ranges', steps: StepKey[]): void {
  if (steps.length === 0) return;
  sql.write(
    `DELETE FROM ${sql.schema}.${table} stored USING ${STEPS.given} given
     WHERE (stored.run_id, stored.step) = (given.run_id, given.step)`,
    STEPS.values(steps),
  );
}

/** Gives the waiting jobs of some steps all their attempts back, and makes them due. */
export function renewRanges(sql: Transaction, steps: StepKey[], now: number): void {
  if (steps.length === 0) return;
  const due = timestamp(STEPS.nextParameter);
  sql.write(
    `UPDATE ${sql.schema}.ranges range
     SET (attempts, interruptions, ready_at, due_at) = (0, 0, ${due}, ${due})
     FROM ${STEPS.given} given WHERE (range.run_id, range.step) = (given.run_id, given.step)`,
    [...STEPS.values(steps), now],
  );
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
       WHERE given.due IS NULL AND (lane.run_id, lane.step) = (given.run_id, given.step)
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
  /** Messages in flight by `<run id>/<step>`, so that a step at its cap takes no place from others. */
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
         FROM (VALUES (false), (true)) AS line (crowded), LATERAL (
           SELECT run_id, step, ready_at FROM ${sql.schema}.lanes
           WHERE (queue, crowded) = ($1, line.crowded) AND ready_at <= ${timestamp('$4')}
             AND array_position($2::text[], task) > 0
             AND (cap IS NULL OR cap > coalesce(($3::jsonb ->> (run_id || '/' || step))::int, 0))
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

/** Merged, since every job that waits out a backoff is a range of its own. */
export function readWaitingSpans(sql: Sql, { runId, step }: StepKey): Promise<Span[]> {
  return sql.query(
    `SELECT lower(span) AS first, upper(span) - lower(span) AS count FROM unnest((
       SELECT range_agg(int4range(first, first + count)) FROM ${sql.schema}.ranges WHERE (run_id, step) = ($1, $2)
     )) span`,
    [runId, step],
  );
}
