import { nodesKeyOf } from '../store/queries/keys.js';
import { findNodeIndexes, readNodes } from '../store/queries/nodes.js';
import { readRunningChildren } from '../store/queries/runs.js';
import { readItems } from '../store/stored-values.js';
import { keyScopeOf, nodeKeyOf, nodeNameOf, type Span, toSpans } from '../workflow/children.js';
import type { FanOutStep } from '../workflow/plan.js';
import { overlay } from '../workflow/precedence.js';
import { type ChildRuns, type OpenedStep, openedStep, openedSteps, type Run } from '../workflow/state.js';
import { itemSpanOf } from './arguments.js';
import type { Changes } from './changes.js';
import { createNewRuns, prepareRun, type Submission } from './create.js';
import { reopenRuns } from './retry.js';
import { Settlements } from './settlements.js';

/** The child runs that a fan-out with no cap keeps open. Its children's own fan-outs share that many again. */
const DEFAULT_WINDOW = 1_024;
const MIN_WINDOW = 16;
/** A window is opened, or cancelled, in one transaction. */
const MAX_WINDOW = 10_000;
/** Child runs that need no job end as they open, and would refill the window until a million were in one transaction. */
const MAX_OPENED = 2 * DEFAULT_WINDOW;

type Parent = OpenedStep & { children: ChildRuns };

/** Keeps the window of each running fan-out of workflows full, and cancels the child runs of one that was stopped. */
export async function steerChildRuns(changes: Changes, runs: Run[]): Promise<void> {
  const parents = runs
    .flatMap(openedSteps)
    .flatMap((step): Parent | [] => (step.tally.childRuns ? { ...step, children: step.tally.childRuns } : []));
  if (parents.length === 0) return;
  const running = parents.filter(({ state }) => state.status === 'running');
  const stopped = parents.filter(({ state, children }) => state.status !== 'running' && children.active > 0);
  await cancelChildRuns(changes, stopped);
  if (changes.childRunsOpened > MAX_OPENED) {
    for (const { run } of running) changes.postponed.add(run);
    return;
  }
  await Promise.all(running.map((parent) => reopenChildRuns(changes, parent)));
  await createChildRuns(changes, running);
}

async function cancelChildRuns(changes: Changes, stopped: Parent[]): Promise<void> {
  const parents = stopped.filter(({ run, children }) => children.cancels < Math.max(run.cancels, 1));
  if (parents.length === 0) return;
  for (const { run, children } of parents) children.cancels = Math.max(run.cancels, 1);
  const parentIds = parents.map(({ run }) => run.id);
  changes.adopt(await readRunningChildren(changes.transaction, parentIds));
  for (const child of changes.runs.values()) {
    if (child.state !== 'running' || !child.origin) continue;
    const parent = openedStep(changes.runs.get(child.parentId!), child.origin.step, child.origin.generation);
    const cancels = parent?.tally.childRuns?.cancels ?? 0;
    if (cancels > child.cancels) changes.stir(Object.assign(child, { cancels }));
  }
}

/** After a retry, the child runs that did not complete take their turns in the window again. */
async function reopenChildRuns(changes: Changes, parent: Parent): Promise<void> {
  const { children } = parent;
  const limit = windowOf(parent) - children.active;
  if (children.revisitFrom === undefined || limit <= 0) return;
  const key = nodesKeyOf(parent);
  const indexes = await findNodeIndexes(changes.transaction, key, 'pending', { from: children.revisitFrom, limit });
  children.revisitFrom = indexes.length < limit ? undefined : indexes.at(-1)! + 1;
  children.active += indexes.length;
  changes.childRunsOpened += indexes.length;
  const spans = toSpans(indexes).map((span) => ({ ...key, ...span }));
  const ids = (await readNodes(changes.transaction, spans)).map(({ childRunId }) => childRunId!);
  await changes.read(ids);
  const runs = ids.map((id) => changes.runs.get(id)!);
  await reopenRuns(changes, runs);
}

async function createChildRuns(changes: Changes, parents: Parent[]): Promise<void> {
  const due = parents.flatMap((parent): { parent: Parent; span: Span } | [] => {
    const { created, active, revisitFrom } = parent.children;
    const count = Math.min(windowOf(parent) - active, parent.tally.width - created);
    return count > 0 && revisitFrom === undefined ? { parent, span: { first: created, count } } : [];
  });
  if (due.length === 0) return;
  const spans = due.map(({ parent, span }) => itemSpanOf(parent, span));
  const items = await readItems(changes.transaction, spans);
  const startedAt = changes.transaction.now();
  const nodes = new Settlements(changes);
  const submissions = due.flatMap(({ parent, span }, position) => {
    parent.children.created += span.count;
    parent.children.active += span.count;
    changes.childRunsOpened += span.count;
    return items[position]!.map((item, offset) => {
      const index = span.first + offset;
      const child = prepareChildRun(parent, index, item);
      const node = { index, attempts: 1, childRunId: child.id, startedAt, completedAt: null };
      nodes.add(parent, { ...node, status: 'pending', isNew: true });
      return child;
    });
  });
  createNewRuns(changes, submissions);
  await nodes.write();
}

function prepareChildRun(parent: Parent, index: number, item: string): Submission {
  const { run, position, planned, tally } = parent;
  const siblings = Math.min(windowOf(parent), tally.width);
  const origin = {
    step: position,
    generation: tally.generation,
    index,
    key: nodeKeyOf(keyScopeOf(run), nodeNameOf(planned, index), [item]),
    breadth: (run.origin?.breadth ?? 1) * siblings,
    drains: run.origin?.drains || run.plan.steps.some(({ condition }) => condition !== 'on_success'),
  };
  const plan = (planned as FanOutStep).workflow!;
  const details = { plan, defaults: overlay(run.defaults, planned.options), trace: run.trace };
  return prepareRun({ ...details, parent: { id: run.id, origin } }, item, run.rootId);
}

function windowOf({ run, planned }: Parent): number {
  const share = Math.max(MIN_WINDOW, Math.floor(DEFAULT_WINDOW / (run.origin?.breadth ?? 1)));
  return Math.min((planned as FanOutStep).concurrency ?? share, MAX_WINDOW);
}
