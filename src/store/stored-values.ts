import { v7 as uuid } from 'uuid';
import { FlexiqError } from '../base/errors.js';
import { describeEncoded, encode, encodeItems } from '../base/values.js';
import { endOf, type Span } from '../workflow/children.js';
import type { StoredList } from '../workflow/state.js';
import { recallOrRead } from './memo.js';
import { type Chunk, type PayloadKey, readChunks } from './queries/payloads.js';
import type { Sql, Transaction } from './sql.js';

/** A value of more than this is kept in the payload table, and rows and messages hold a reference to it. */
export const INLINE_BYTES = 256 * 1024;

/** Small, so that reading one item reads little else. */
const CHUNK_LENGTH = 16 * 1024;

/** JSON text holds no raw tab, and does not start with an at sign. */
const SEPARATOR = '\t';
const REFERENCE_MARK = '@';

/** A list has a `count`, and anything else a `description` of its type. */
type Reference = StoredList | { id: string; bytes: number; count?: undefined; description: string };

/** A value in the form that a row holds, and the chunks that must be stored before that row is. */
export interface Stowed {
  text: string;
  chunks: Chunk[];
}

/** An array is encoded item by item, so that a large one can be stored in slices without being parsed again. */
export function encodeValue(value: unknown, maxBytes: number, label: string): string | string[] {
  return Array.isArray(value) ? encodeItems(value, maxBytes, label) : encode(value, maxBytes, label);
}

/** @param value An encoded value, or the encoded items of an array. */
export function stow(rootId: string, value: string | string[]): Stowed {
  const bytes = typeof value === 'string' ? Buffer.byteLength(value) : listBytes(value);
  if (bytes <= INLINE_BYTES) return { text: typeof value === 'string' ? value : joinItems(value), chunks: [] };
  if (typeof value === 'string' && !isArray(value)) {
    const reference: Reference = { id: uuid(), bytes, description: describeEncoded(value) };
    return { text: referenceTo(reference), chunks: [{ rootId, id: reference.id, first: 0, body: value }] };
  }
  const { list, chunks } = chunk(rootId, typeof value === 'string' ? splitItems(value) : value, bytes);
  return { text: referenceTo(list), chunks };
}

/**
 * The list that a stowed value is, with the chunks that are yet to be stored: none if it is large. If it is no list,
 * a description of what it is.
 */
export function asList(
  { memo }: Transaction,
  rootId: string,
  text: string,
): { list: StoredList; chunks: Chunk[] } | string {
  const reference = referenceIn(text);
  if (reference) return reference.count === undefined ? reference.description : { list: reference, chunks: [] };
  if (!isArray(text)) return describeEncoded(text);
  const items = splitItems(text);
  const chunked = chunk(rootId, items, Buffer.byteLength(text));
  memo.items.set(chunked.list.id, items);
  return chunked;
}

export function isReference(text: string): boolean {
  return text.startsWith(REFERENCE_MARK);
}

export function bytesOf(text: string): number {
  return referenceIn(text)?.bytes ?? Buffer.byteLength(text);
}

/** The encoded value that a stowed one stands for. */
export async function unstow(sql: Sql, rootId: string, text: string): Promise<string> {
  const reference = referenceIn(text);
  if (!reference) return text;
  const span = { rootId, id: reference.id, first: 0, count: reference.count ?? 1 };
  const [chunks] = await readChunks(sql, [span], Number.MAX_SAFE_INTEGER);
  if (chunks!.length === 0) throw valuesGone(rootId);
  const joined = chunks!.map(({ body }) => body!.replaceAll(SEPARATOR, ',')).join(',');
  return reference.count === undefined ? joined : `[${joined}]`;
}

/** Slices of stored lists. One that is gone, or lies in a chunk of more than `maxBytes`, comes back undefined. */
export function readItems(
  sql: Sql,
  spans: (PayloadKey & Span)[],
  maxBytes = Number.MAX_SAFE_INTEGER,
): Promise<(string[] | undefined)[]> {
  const read = async (missing: typeof spans) =>
    (await readChunks(sql, missing, maxBytes)).map((chunks, position) => {
      if (chunks.length === 0 || chunks.some(({ body }) => body === null)) return undefined;
      const { first, count } = missing[position]!;
      const from = first - chunks[0]!.first;
      return chunks.flatMap(({ body }) => body!.split(SEPARATOR)).slice(from, from + count);
    });
  return recallOrRead(sql, spans, (memo, span) => memo.items.get(span.id)?.slice(span.first, endOf(span)), read);
}

export function joinItems(items: readonly string[]): string {
  return `[${items.join(',')}]`;
}

/** An encoded array is the JSON array of its encoded items, so it splits as plain JSON, with no tag revived. */
export function splitItems(array: string): string[] {
  return (JSON.parse(array) as unknown[]).map((item) => JSON.stringify(item));
}

export function valuesGone(runId: string): FlexiqError {
  return new FlexiqError('RUN_NOT_FOUND', `The values of run ${runId} have been deleted or replaced by a retry.`);
}

function chunk(rootId: string, items: string[], bytes: number): { list: StoredList; chunks: Chunk[] } {
  const id = uuid();
  const chunks: Chunk[] = [];
  for (let first = 0, end = 0; first < items.length; first = end) {
    let length = items[end++]!.length;
    while (end < items.length && (length += items[end]!.length + 1) <= CHUNK_LENGTH) end++;
    chunks.push({ rootId, id, first, body: items.slice(first, end).join(SEPARATOR) });
  }
  return { list: { id, count: items.length, bytes }, chunks };
}

function isArray(text: string): boolean {
  return text.startsWith('[');
}

function listBytes(items: string[]): number {
  return items.reduce((bytes, item) => bytes + Buffer.byteLength(item) + 1, 1);
}

export function referenceTo(reference: Reference): string {
  return REFERENCE_MARK + JSON.stringify(reference);
}

export function referenceIn(text: string): Reference | undefined {
  return isReference(text) ? (JSON.parse(text.slice(REFERENCE_MARK.length)) as Reference) : undefined;
}
