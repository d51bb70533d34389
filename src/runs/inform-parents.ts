import { type NodeError, toNodeError } from '../base/errors.js';
import { UNDEFINED } from '../base/values.js';
import { nodeNameOf } from '../workflow/children.js';
import { addProgress, type OpenedStep, openedStep, progressOf, type Run, stepsOf } from '../workflow/state.js';
import { cancellationOf, errorOf, isFlawed } from '../workflow/transitions.js';
import type { Changes } from './changes.js';
import { checkResultSize, completedResultStep, readStowedResults } from './results.js';
import { Settlements } from './settlements.js';

/** Passes the progress of child runs up a level, and settles the nodes that those which have ended stand for. */
export async function informParents(changes: Changes, changed: Run[], ended: Run[]): Promise<void> {
  const children = changed.filter(({ parentId }) => parentId);
  if (children.length === 0) return;
  await changes.read(children.map(({ parentId }) => parentId!));
  for (const child of children) passProgress(changes, child);
  const finished = ended.filter(({ parentId }) => parentId);
  await settleParentNodes(changes, finished);
}

function passProgress(changes: Changes, child: Run): void {
  // A handler that was aborted can return after a retry has started the parent's step over.
  const parent = parentStepOf(changes, child);
  if (!parent) return;
  const counted = changes.counted.get(child);
  const progress = progressOf(child);
  if (counted) addProgress(parent.tally.childRuns!.progress, counted, -1);
  addProgress(parent.tally.childRuns!.progress, progress);
  changes.counted.set(child, progress);
  changes.stir(parent.run);
}

async function settleParentNodes(changes: Changes, children: Run[]): Promise<void> {
  const errors = children.map((child) => failureOf(changes, child));
  const steps = children.flatMap((child, position) => (!errors[position] && completedResultStep(child)) || []);
  const texts = await readStowedResults(changes.transaction, steps);
  const results = new Map(steps.map(({ run }, position) => [run, texts[position]!]));

  const nodes = new Settlements(changes);
  for (const [position, child] of children.entries()) {
    const parent = parentStepOf(changes, child)!;
    const { index } = child.origin!;
    const node = {
      index,
      attempts: 1,
      childRunId: child.id,
      startedAt: child.createdAt,
      completedAt: child.completedAt,
    };
    const error = errors[position];
    parent.tally.childRuns!.active--;
    if (!error) {
      const result = results.get(child) ?? UNDEFINED;
      nodes.add(parent, { ...node, status: 'completed', result, flawed: stepsOf(child).some(isFlawed) });
    } else if (parent.state.status === 'running') {
      nodes.add(parent, {
        ...node,
        status: 'failed',
        error: { ...error, nodeName: nodeNameOf(parent.planned, index) },
      });
    }
  }
  await nodes.write();
}

function failureOf({ limits }: Changes, child: Run): NodeError | undefined {
  if (child.state !== 'completed') return errorOf(child) ?? cancellationOf('');
  const step = completedResultStep(child);
  const oversized = step && checkResultSize(step, limits);
  return oversized && toNodeError(oversized, '');
}

function parentStepOf(changes: Changes, { parentId, origin }: Run): OpenedStep | undefined {
  return openedStep(changes.runs.get(parentId!), origin!.step, origin!.generation);
}
