import type { Span } from '../../workflow/children.js';
import { Columns } from '../columns.js';
import { type Sql, timestamp, type Transaction } from '../sql.js';
import { deleteOfSteps, ofGivenStep, STEP_KEY, type StepKey, STEPS } from './keys.js';

// Everything here that writes needs the dispatch lock, except on a run that no one else can see yet.

export interface Range extends Span {
  readyAt: number;
  dueAt: number;
  attempts: number;
  interruptions: number;
}

const RANGE = {
  first: 'int',
  count: 'int',
  readyAt: 'time',
  dueAt: 'time',
  attempts: 'int',
  interruptions: 'int',
} as const;

const RANGES = new Columns<StepKey & Range>({ ...STEP_KEY, ...RANGE });
export const RANGE_FIELDS = new Columns<Range>(RANGE).of('range');

/** The `readyAt` of jobs that go back ahead of all others of their step. */
export const FRONT = 0;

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
     WHERE ${ofGivenStep('range')} AND (range.ready_at, range.first) = (given.ready_at, given.first)`,
    RANGES.values(ranges),
  );
}

export function deleteRangesOfSteps(sql: Transaction, steps: StepKey[]): void {
  deleteOfSteps(sql, 'ranges', steps);
}

/** Gives the waiting jobs of some steps all their attempts back, and makes them due. */
export function renewRanges(sql: Transaction, steps: StepKey[], now: number): void {
  if (steps.length === 0) return;
  const due = timestamp(STEPS.nextParameter);
  sql.write(
    `UPDATE ${sql.schema}.ranges range
     SET (attempts, interruptions, ready_at, due_at) = (0, 0, ${due}, ${due})
     FROM ${STEPS.given} given WHERE ${ofGivenStep('range')}`,
    [...STEPS.values(steps), now],
  );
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
