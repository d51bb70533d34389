import type { Dispatch } from '../store/queries/dispatches.js';
import { nodesKeyOf, stepKeyOf } from '../store/queries/keys.js';
import { findNodeIndexes } from '../store/queries/nodes.js';
import { readWaitingSpans } from '../store/queries/ranges.js';
import type { Sql } from '../store/sql.js';
import { endOf, sizeOf, type Span, toSpans } from '../workflow/children.js';
import type { NodeStatus, OpenedStep, Run } from '../workflow/state.js';

export interface Page {
  offset: number;
  limit: number;
}

/** What a run has going on, beside its rows. */
export interface Activity {
  dispatches: Dispatch[];
  runningChildren: Run[];
}

/** The indexes of a step that a worker, or a child run, is at work on. */
export function runningIndexes({ position, tally }: OpenedStep, { dispatches, runningChildren }: Activity) {
  const isHere = (at: { step: number; generation: number }) =>
    at.step === position && at.generation === tally.generation;
  const running = new Map<number, Dispatch | Run>();
  for (const one of dispatches) if (isHere(one) && one.runningIndex !== null) running.set(one.runningIndex, one);
  for (const child of runningChildren) if (isHere(child.origin!)) running.set(child.origin!.index, child);
  return running;
}

/** The status of a child that has neither settled nor started. */
export function waitingStatus({ state }: OpenedStep): NodeStatus {
  return state.status === 'running' ? 'pending' : 'cancelled';
}

/** One page of a fan-out's children, and how many there are in all. The cost follows the page, not the width. */
export async function selectChildren(
  sql: Sql,
  step: OpenedStep,
  activity: Activity,
  status: NodeStatus | undefined,
  page: Page,
): Promise<{ spans: Span[]; total: number }> {
  const { tally } = step;
  if (status === 'completed' || status === 'failed') {
    const wanted = page.limit > 0 && page.offset < tally[status];
    const limit = Math.min(page.limit, tally[status]);
    const indexes = wanted ? await findNodeIndexes(sql, nodesKeyOf(step), status, { ...page, limit }) : [];
    return { spans: toSpans(indexes), total: tally[status] };
  }
  const running = toSpans([...runningIndexes(step, activity).keys()].sort((a, b) => a - b));
  let all: Span[] = [];
  if (status === undefined) all = [{ first: 0, count: tally.width }];
  else if (status === 'running') all = running;
  else if (status === waitingStatus(step)) all = without(await readUnsettled(sql, step, activity), running);
  return { spans: slice(all, page), total: sizeOf(all) };
}

/** In index order. */
export async function readUnsettled(sql: Sql, step: OpenedStep, { dispatches }: Activity): Promise<Span[]> {
  const { width, childRuns, generation, completed, failed } = step.tally;
  if (completed + failed === width) return [];
  if (childRuns) {
    const created = toSpans(await findNodeIndexes(sql, nodesKeyOf(step), 'pending', { limit: width }));
    return [...created, { first: childRuns.created, count: width - childRuns.created }];
  }
  const inFlight = dispatches.filter((one) => one.step === step.position && one.generation === generation);
  return [...(await readWaitingSpans(sql, stepKeyOf(step))), ...inFlight].sort((a, b) => a.first - b.first);
}

/** Both must be in order. */
function without(spans: Span[], holes: Span[]): Span[] {
  const rest: Span[] = [];
  let next = 0;
  for (const span of spans) {
    let { first } = span;
    while (next < holes.length && endOf(holes[next]!) <= first) next++;
    for (let at = next; at < holes.length && holes[at]!.first < endOf(span); first = endOf(holes[at++]!)) {
      rest.push({ first, count: holes[at]!.first - first });
    }
    rest.push({ first, count: endOf(span) - first });
  }
  return rest.filter(({ count }) => count > 0);
}

function slice(spans: Span[], { offset, limit }: Page): Span[] {
  let before = 0;
  return spans.flatMap(({ first, count }) => {
    const from = Math.max(offset - before, 0);
    const to = Math.min(offset + limit - before, count);
    before += count;
    return from < to ? { first: first + from, count: to - from } : [];
  });
}
