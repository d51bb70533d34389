import { inspect } from 'node:util';
import { formatCount, pluralize, shortened } from '../../base/text.js';
import { decode } from '../../base/values.js';
import { itemSpanOf } from '../../runs/arguments.js';
import { resultPages } from '../../runs/results.js';
import { readChunkStart } from '../../store/queries/inspection.js';
import { nodesKeyOf } from '../../store/queries/keys.js';
import { readOutcomes } from '../../store/queries/nodes.js';
import type { PayloadKey } from '../../store/queries/payloads.js';
import type { Sql } from '../../store/sql.js';
import { INLINE_BYTES, isReference, readItems, referenceIn } from '../../store/stored-values.js';
import { batchSizeOf, type Span } from '../../workflow/children.js';
import type { OpenedStep } from '../../workflow/state.js';

// A glimpse is a stored value with notes in place of the parts that were too large to read. A preview is its text.

const MAX_ITEMS = 50;
const MAX_STRING_LENGTH = 2_000;
const MAX_LENGTH = 10_000;
const MAX_LINE_LENGTH = 120;

export function preview(glimpse: unknown): string {
  const options = { depth: 8, maxArrayLength: MAX_ITEMS + 1, maxStringLength: MAX_STRING_LENGTH, breakLength: 80 };
  return shortened(inspect(glimpse, options), MAX_LENGTH);
}

/** For some children of a fan-out, what each was given, in one short line. */
export function previewItems(sql: Sql, step: OpenedStep, indexes: number[]): Promise<string[]> {
  const options = { compact: true, breakLength: Infinity, maxArrayLength: 10, maxStringLength: MAX_LINE_LENGTH };
  return Promise.all(
    indexes.map(async (index) => {
      const text = inspect(await glimpseItem(sql, step, index), options);
      return shortened(text.replace(/\s*\n\s*/g, ' '), MAX_LINE_LENGTH);
    }),
  );
}

/** A child's item, or its batch of them. */
export async function glimpseItem(sql: Sql, step: OpenedStep, index: number): Promise<unknown> {
  const items = await glimpseList(sql, itemSpanOf(step, { first: index, count: 1 }));
  return batchSizeOf(step.planned) ? items : items[0];
}

export async function glimpseStowed(sql: Sql, rootId: string, text: string): Promise<unknown> {
  const reference = referenceIn(text);
  if (!reference) return decode(text);
  const { id, count } = reference;
  return count === undefined ? excerpt(sql, { rootId, id }, 0) : glimpseList(sql, { rootId, id, first: 0, count });
}

/** The result of one job, which must have completed. */
export async function glimpseJobResult(sql: Sql, step: OpenedStep, index: number): Promise<unknown> {
  const [lines] = await readOutcomes(sql, [{ ...nodesKeyOf(step), first: index, count: 1 }], 1);
  return glimpseStowed(sql, step.run.rootId, lines![0]!);
}

/** The result of a step, which must have completed. */
export async function glimpseStepResult(sql: Sql, step: OpenedStep): Promise<unknown> {
  const { items } = step.tally;
  if (!items) return glimpseJobResult(sql, step, 0);
  const [lines] = await readOutcomes(sql, [{ ...nodesKeyOf(step), first: 0, count: MAX_ITEMS }], INLINE_BYTES);
  const small = leading(lines!, (line) => !isReference(line));
  const page = small.length > 0 ? ((await resultPages(sql, step, small).next()).value as string[]) : [];
  return withRest(page.slice(0, MAX_ITEMS).map(decode), items.count);
}

function note(text: string): object {
  return { [inspect.custom]: () => text };
}

async function glimpseList(sql: Sql, span: PayloadKey & Span): Promise<unknown[]> {
  if (span.count === 0) return [];
  const read = async (count: number) => (await readItems(sql, [{ ...span, count }], INLINE_BYTES))[0];
  const first = await read(1);
  if (!first) return withRest([await excerpt(sql, span, span.first)], span.count);
  const count = Math.min(span.count, MAX_ITEMS, Math.floor(INLINE_BYTES / first[0]!.length));
  return withRest(((count > 1 && (await read(count))) || first).map(decode), span.count);
}

/** The start of a large value, as it is stored: without its end it cannot be decoded. */
async function excerpt(sql: Sql, payload: PayloadKey, item: number): Promise<object> {
  const chunk = await readChunkStart(sql, payload, item, MAX_STRING_LENGTH);
  return note(chunk ? `${chunk.start} ... (${formatCount(chunk.bytes)} bytes in all)` : '(deleted)');
}

function withRest(shown: unknown[], total: number): unknown[] {
  const rest = total - shown.length;
  return rest > 0 ? [...shown, note(`... ${pluralize(rest, 'more item')}`)] : shown;
}

function leading(lines: string[], test: (line: string) => boolean): string[] {
  const end = lines.findIndex((line) => !test(line));
  return end < 0 ? lines : lines.slice(0, end);
}
