import { setImmediate as nextTurn } from 'node:timers/promises';
import { quote } from '../base/check.js';
import { FlexiqError } from '../base/errors.js';
import { FAILURE_MARK, UNDEFINED } from '../base/values.js';
import { nodesKeyOf } from '../store/queries/keys.js';
import { readOutcomes } from '../store/queries/nodes.js';
import { insertChunks } from '../store/queries/payloads.js';
import type { Sql, Transaction } from '../store/sql.js';
import { isReference, joinItems, splitItems, stow, unstow, valuesGone } from '../store/stored-values.js';
import { batchSizeOf, isTolerant, itemsOf } from '../workflow/children.js';
import type { Limits } from '../workflow/plan.js';
import { type OpenedStep, openedStep, type Run } from '../workflow/state.js';

// Results are read as text and joined as text. Every step given here must have completed.

const PAGE_NODES = 10_000;
const PAGE_BYTES = 2 ** 22;

export const fulfilled = (value: string) => `{"status":"fulfilled","value":${value}}`;
export const rejected = (reason: string) => `{"status":"rejected","reason":${reason}}`;

/** The step whose result is the run's, if it has one. */
export function completedResultStep(run: Run): OpenedStep | undefined {
  const position = run.plan.steps.findLastIndex(({ condition }) => condition === 'on_success');
  return run.steps[position]?.status === 'completed' ? openedStep(run, position) : undefined;
}

/** An upper bound on the size of a step's encoded result, known without reading it. */
export function resultBytes({ planned, tally }: OpenedStep): number {
  if (!tally.items) return tally.bytes;
  const wrapping = isTolerant(planned) ? fulfilled('').length : 0;
  return tally.bytes + tally.items.count * (wrapping + 1) + 1;
}

/** Refuses to gather a fan-out's results into one array that is past the limit. */
export function checkResultSize(step: OpenedStep, { maxValueBytes }: Limits): FlexiqError | undefined {
  if (step.planned.kind !== 'fanOut' || resultBytes(step) <= maxValueBytes) return undefined;
  return new FlexiqError(
    'LIMIT_EXCEEDED',
    `The results of fan-out ${quote(step.planned.name)} come to ${resultBytes(step)} bytes, more than the limit of ` +
      `${maxValueBytes} for one value. Read them in a fan-in with stream: true, or raise limits.maxValueBytes.`,
  );
}

export async function readResults(sql: Sql, steps: OpenedStep[]): Promise<string[]> {
  const results = await readResultsAsKept(sql, steps);
  return Promise.all(
    results.map(async (result, position) =>
      typeof result === 'string' ? unstow(sql, steps[position]!.run.rootId, result) : joinItems(result),
    ),
  );
}

/** Results in the form that a row holds. A large one that is stored already is not read. */
export async function readStowedResults(sql: Transaction, steps: OpenedStep[]): Promise<string[]> {
  const results = await readResultsAsKept(sql, steps);
  const stowed = results.map((result, position) =>
    typeof result === 'string' ? { text: result, chunks: [] } : stow(steps[position]!.run.rootId, result),
  );
  const chunks = stowed.flatMap((value) => value.chunks);
  insertChunks(sql, chunks);
  return stowed.map(({ text }) => text);
}

/** A fan-out's results, one per item and in item order, in pages of bounded size. It reads one page ahead. */
export async function* resultPages(sql: Sql, step: OpenedStep, firstPage?: string[]): AsyncGenerator<string[]> {
  const asStored = !isTolerant(step.planned) && !batchSizeOf(step.planned);
  const read = async (index: number) => (await readOutcomes(sql, [pageOf(step, index)], PAGE_BYTES))[0]!;
  let next = firstPage && Promise.resolve(firstPage);
  for (let index = 0; index < step.tally.width;) {
    const lines = await (next ?? read(index));
    if (lines.length === 0) throw valuesGone(step.run.id);
    if (index + lines.length < step.tally.width) {
      next = read(index + lines.length);
      // The reader may stop before it gets there.
      next.catch(() => {});
      // The statement leaves once the event loop has turned, which work on this page would hold up.
      await nextTurn();
    }
    for (const [offset, line] of lines.entries()) {
      if (isReference(line)) lines[offset] = await unstow(sql, step.run.rootId, line);
    }
    yield asStored ? lines : lines.flatMap((line, offset) => itemResults(step, index + offset, line));
    index += lines.length;
  }
}

/** The stowed result of a step, or the items of a fan-out's. One statement serves all that fit a page. */
async function readResultsAsKept(sql: Sql, steps: OpenedStep[]): Promise<(string | string[])[]> {
  const spans = steps.map((step) => pageOf(step, 0));
  const firstPages = await readOutcomes(sql, spans, PAGE_BYTES);
  return Promise.all(
    steps.map(async (step, position) => {
      const firstPage = firstPages[position]!;
      if (step.planned.kind === 'fanOut') {
        const pages: string[][] = [];
        for await (const page of resultPages(sql, step, firstPage)) pages.push(page);
        return ([] as string[]).concat(...pages);
      }
      if (firstPage.length === 0) throw valuesGone(step.run.id);
      return firstPage[0]!;
    }),
  );
}

function itemResults(step: OpenedStep, index: number, line: string): string[] {
  const forEachItem = (text: string) => Array<string>(itemsOf(step, { first: index, count: 1 }).count).fill(text);
  if (line.startsWith(FAILURE_MARK)) return forEachItem(rejected(line.slice(FAILURE_MARK.length)));
  const values = batchSizeOf(step.planned) && line !== UNDEFINED ? splitItems(line) : forEachItem(line);
  return isTolerant(step.planned) ? values.map(fulfilled) : values;
}

function pageOf(step: OpenedStep, first: number) {
  return { ...nodesKeyOf(step), first, count: Math.min(PAGE_NODES, step.tally.width - first) };
}
