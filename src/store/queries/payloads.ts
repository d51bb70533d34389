import type { Span } from '../../workflow/children.js';
import { Columns } from '../columns.js';
import type { Sql, Transaction } from '../sql.js';

export interface PayloadKey {
  rootId: string;
  id: string;
}

export interface Chunk extends PayloadKey {
  first: number;
  body: string;
}

const CHUNKS = new Columns<Chunk>({ rootId: 'uuid', id: 'uuid', first: 'int', body: 'text' });
const SPANS = new Columns<PayloadKey & Span>({ rootId: 'uuid', id: 'uuid', first: 'int', count: 'int' });

/** For a statement that is a commit of its own, and so a sync to disk. */
const COMMIT_LENGTH = 2 ** 21;

/** Their tree of runs must be locked, or be new. */
export function insertChunks(sql: Transaction, chunks: Chunk[]): void {
  for (const values of batchesOf(chunks)) sql.write(`${insertionSql(sql)} ${CHUNKS.given}`, values);
}

/**
 * With no transaction, so that none is held for a large value. Until a row refers to them, nothing reads them.
 * Safe to repeat. Nothing is stored for a run that has been deleted, since nothing would ever remove it.
 */
export async function insertChunksInTurn(sql: Sql, chunks: Chunk[]): Promise<void> {
  const text = `${insertionSql(sql)}
    SELECT * FROM ${CHUNKS.given} given WHERE (SELECT true FROM ${sql.schema}.runs WHERE id = given.root_id)
    ON CONFLICT DO NOTHING`;
  for (const values of batchesOf(chunks, COMMIT_LENGTH)) await sql.query(text, values);
}

function insertionSql({ schema }: Sql): string {
  return `INSERT INTO ${schema}.payloads (${CHUNKS.names})`;
}

function batchesOf(chunks: Chunk[], maxLength?: number): Iterable<string[]> {
  return CHUNKS.batches(chunks, ({ body }) => body.length, maxLength);
}

/** For each span, the chunks that cover it, in order. A body of more than `maxBytes` comes back as null. */
export async function readChunks(sql: Sql, spans: (PayloadKey & Span)[], maxBytes: number) {
  const found = spans.map((): { first: number; body: string | null }[] => []);
  if (spans.length === 0) return found;
  const ofPayload = '(root_id, id) = (given.root_id, given.id)';
  const rows = await sql.query<{ span: number; first: number; body: string | null }>(
    `SELECT given.span, chunk.* FROM ${SPANS.numbered} given,
     LATERAL (
       SELECT first, CASE WHEN octet_length(body) <= ${SPANS.nextParameter}::bigint THEN body END AS body
       FROM ${sql.schema}.payloads
       WHERE ${ofPayload} AND first < given.first + given.count
         AND first >= (SELECT max(first) FROM ${sql.schema}.payloads WHERE ${ofPayload} AND first <= given.first)
       ORDER BY first
     ) chunk`,
    [...SPANS.values(spans), maxBytes],
  );
  for (const row of rows) found[row.span]!.push(row);
  return found;
}
