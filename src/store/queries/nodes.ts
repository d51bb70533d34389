import { FAILURE_MARK } from '../../base/values.js';
import { endOf, type Span } from '../../workflow/children.js';
import { Columns } from '../columns.js';
import { recallOrRead } from '../memo.js';
import type { Sql, Transaction } from '../sql.js';
import { IN_STEP, NODES_KEY, type NodesKey, stepIdOf } from './keys.js';

export interface NodeRow extends NodesKey {
  index: number;
  status: 'pending' | 'completed' | 'failed';
  attempts: number;
  result: string | null;
  error: string | null;
  bytes: number;
  retryable: boolean;
  childRunId: string | null;
  startedAt: number | null;
  completedAt: number | null;
}

export type NodeSummary = Omit<NodeRow, keyof NodesKey | 'result' | 'bytes' | 'retryable'>;

const SUMMARY = {
  index: 'int',
  status: 'text',
  attempts: 'int',
  error: 'text',
  childRunId: 'uuid',
  startedAt: 'time',
  completedAt: 'time',
} as const;

const NODES = new Columns<NodeRow>({ ...NODES_KEY, ...SUMMARY, result: 'text', bytes: 'int', retryable: 'boolean' });
const SUMMARIES = new Columns<NodeSummary>(SUMMARY).of('node');
const SPANS = new Columns<NodesKey & Span>({ ...NODES_KEY, first: 'int', count: 'int' });

/** About what the other columns of a node come to. */
const ROW_LENGTH = 50;

const IN_SPAN = `(run_id, step, generation) = (given.run_id, given.step, given.generation)
  AND index >= given.first AND index < given.first + given.count`;

/** For nodes that can have no row yet. The primary key would refuse one that had, and the transaction with it. */
export function insertNewNodes(sql: Transaction, nodes: NodeRow[]): void {
  for (const values of batchesOf(nodes))
    sql.write(`INSERT INTO ${sql.schema}.nodes (${NODES.names}) ${NODES.given}`, values);
}

/**
 * Writes nodes that have not settled, and returns the indexes written. This condition is what settles a node once
 * when it is heard of twice: only those are to be counted. No node may be given twice.
 */
export async function writeOpenNodes(sql: Sql, nodes: NodeRow[]): Promise<(NodesKey & { indexes: number[] })[]> {
  const text = `WITH written AS (
       INSERT INTO ${sql.schema}.nodes AS node (${NODES.names}) ${NODES.given}
       ON CONFLICT (run_id, step, generation, index) DO UPDATE
       SET (status, attempts, result, error, bytes, retryable, started_at, completed_at) = (
         excluded.status, excluded.attempts, excluded.result, excluded.error, excluded.bytes, excluded.retryable,
         excluded.started_at, excluded.completed_at)
       WHERE node.status = 'pending'
       RETURNING run_id, step, generation, index
     )
     SELECT run_id AS "runId", step, generation, json_agg(index) AS indexes FROM written GROUP BY 1, 2, 3`;
  const writing = Array.from(batchesOf(nodes), (values) => sql.query<NodesKey & { indexes: number[] }>(text, values));
  return (await Promise.all(writing)).flat();
}

function batchesOf(nodes: NodeRow[]): Iterable<string[]> {
  return NODES.batches(nodes, ({ result, error }) => ROW_LENGTH + (result ?? error ?? '').length);
}

/** Lines come several to a row, since a row for each is slow when they are small, and one for all when they are large. */
const LINES_BYTES = 2 ** 15;

export function outcomesKey(key: NodesKey): string {
  return `${stepIdOf(key)}/${key.generation}`;
}

export function outcomeLineOf({ result, error }: NodeRow): string {
  return result ?? FAILURE_MARK + error!;
}

/**
 * For each span of settled nodes, a line per node in index order (its result, or `FAILURE_MARK` and its error), up to the
 * one that passes `maxBytes`. They stop short of a node that a retry or retention has taken meanwhile, so that no line
 * ever stands in another's place.
 */
export function readOutcomes(sql: Sql, spans: (NodesKey & Span)[], maxBytes: number): Promise<string[][]> {
  const read = async (missing: typeof spans) => {
    const rows = await sql.query<{ span: number; lines: string }>(
      `SELECT given.span, part.lines FROM ${SPANS.numbered} given, LATERAL (
         SELECT string_agg(line, E'\\n' ORDER BY index) AS lines FROM (
           SELECT index, coalesce(result, '${FAILURE_MARK}' || error) AS line,
             sum(bytes) OVER so_far - bytes AS before, row_number() OVER so_far = index - given.first + 1 AS unbroken
           FROM ${sql.schema}.nodes WHERE ${IN_SPAN} AND status <> 'pending'
           WINDOW so_far AS (ORDER BY index ROWS UNBOUNDED PRECEDING)
         ) node WHERE unbroken AND before < ${SPANS.nextParameter}
         GROUP BY before / ${LINES_BYTES} ORDER BY before / ${LINES_BYTES}
       ) part`,
      [...SPANS.values(missing), maxBytes],
    );
    const found = missing.map((): string[] => []);
    for (const { span, lines } of rows) found[span]!.push(...lines.split('\n'));
    return found;
  };
  return recallOrRead(
    sql,
    spans,
    (memo, span) => memo.outcomes.get(outcomesKey(span))?.slice(span.first, endOf(span)),
    read,
  );
}

export function readNodes(sql: Sql, spans: (NodesKey & Span)[]): Promise<(NodeSummary & { step: number })[]> {
  return sql.query(
    `SELECT node.step, ${SUMMARIES}
     FROM ${SPANS.given} given, LATERAL (SELECT * FROM ${sql.schema}.nodes WHERE ${IN_SPAN} OFFSET 0) node`,
    SPANS.values(spans),
  );
}

/** A page of the indexes that have a row in `status`, from index `from` on. */
export async function findNodeIndexes(
  sql: Sql,
  { runId, step, generation }: NodesKey,
  status: NodeRow['status'],
  page: { from?: number; offset?: number; limit: number },
): Promise<number[]> {
  const rows = await sql.query<{ index: number }>(
    `SELECT index FROM ${sql.schema}.nodes
     WHERE ${IN_STEP} AND index >= $4 AND status = $5 ${status === 'failed' ? 'AND retryable' : ''}
     ORDER BY index OFFSET $6 LIMIT $7`,
    [runId, step, generation, page.from ?? 0, status, page.offset ?? 0, page.limit],
  );
  return rows.map(({ index }) => index);
}

/** Makes a step's retryable nodes pending again. Returns their indexes in order, and the size of what they held. */
export async function reopenRetryableNodes(sql: Sql, { runId, step, generation }: NodesKey) {
  const [reopened] = await sql.query<{ indexes: number[]; bytes: number }>(
    `WITH reopened AS (
       UPDATE ${sql.schema}.nodes
       SET (status, attempts, result, error, retryable, started_at, completed_at) =
         ('pending', 0, NULL, NULL, false, NULL, NULL)
       WHERE ${IN_STEP} AND retryable RETURNING index, bytes
     )
     SELECT coalesce(json_agg(index ORDER BY index), '[]') AS indexes, coalesce(sum(bytes), 0) AS bytes FROM reopened`,
    [runId, step, generation],
  );
  return reopened!;
}
