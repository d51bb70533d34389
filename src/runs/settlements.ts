import type { NodeError } from '../base/errors.js';
import { MAX_INT32 } from '../base/rules.js';
import { UNDEFINED } from '../base/values.js';
import { nodesKeyOf } from '../store/queries/keys.js';
import { insertNewNodes, type NodeRow, outcomeLineOf, outcomesKey, writeOpenNodes } from '../store/queries/nodes.js';
import { bytesOf, INLINE_BYTES } from '../store/stored-values.js';
import { itemsOf, toleranceOf } from '../workflow/children.js';
import type { OpenedStep, Tally } from '../workflow/state.js';
import type { Changes } from './changes.js';

export interface Settlement extends Pick<NodeRow, 'index' | 'status' | 'attempts' | 'startedAt' | 'completedAt'> {
  /** Stowed. */
  result?: string;
  error?: NodeError;
  childRunId?: string;
  /** A child run that completed with tolerated failures. */
  flawed?: boolean;
  /** Nothing can have been heard of this node before. */
  isNew?: boolean;
}

interface StepNodes {
  step: OpenedStep;
  nodes: Map<number, NodeRow>;
  /** None of them can have a row yet, so there is no need to ask which were written. */
  allNew: boolean;
}

/** Writes the outcomes of nodes, and counts each node on its step in the transaction that settles it. */
export class Settlements {
  private readonly steps = new Map<Tally, StepNodes>();

  constructor(private readonly changes: Changes) {}

  add(step: OpenedStep, outcome: Settlement): void {
    let ofStep = this.steps.get(step.tally);
    if (!ofStep) this.steps.set(step.tally, (ofStep = { step, nodes: new Map(), allNew: true }));
    ofStep.allNew &&= outcome.isNew === true;
    const { nodes } = ofStep;
    const { index, status, attempts, startedAt, completedAt, result = null } = outcome;
    // The same rule as for a row that is stored already.
    if ((nodes.get(index)?.status ?? 'pending') !== 'pending') return;

    const error = outcome.error ? JSON.stringify(outcome.error) : null;
    // An error, or nothing at all, from a batch stands for each of its items.
    const copies = error || result === UNDEFINED ? itemsOf(step, { first: index, count: 1 }).count : 1;
    nodes.set(index, {
      runId: step.run.id,
      step: step.position,
      generation: step.tally.generation,
      index,
      status,
      attempts,
      result,
      error,
      bytes: Math.min(bytesOf(result ?? error ?? '') * copies, MAX_INT32),
      retryable: status === 'failed' || outcome.flawed === true,
      childRunId: outcome.childRunId ?? null,
      startedAt,
      completedAt,
    });
  }

  async write(): Promise<void> {
    const { transaction, runs } = this.changes;
    const ofNewNodes = [...this.steps.values()].filter(({ allNew }) => allNew);
    const others = [...this.steps.values()].filter(({ allNew }) => !allNew);
    insertNewNodes(transaction, rowsOf(ofNewNodes));
    for (const ofStep of ofNewNodes) this.countWritten(ofStep, [...ofStep.nodes.keys()]);
    for (const { runId, step, indexes } of await writeOpenNodes(transaction, rowsOf(others))) {
      this.countWritten(this.steps.get(runs.get(runId)!.steps[step]!.tally!)!, indexes);
    }
  }

  private countWritten({ step, nodes }: StepNodes, indexes: number[]): void {
    for (const index of indexes) this.count(step, nodes.get(index)!);
    this.changes.stir(step.run);
    const { width, completed, failed, bytes } = step.tally;
    if (indexes.length < width || completed + failed < width || bytes > INLINE_BYTES) return;
    const lines = Array.from({ length: width }, (_, index) => outcomeLineOf(nodes.get(index)!));
    this.changes.transaction.memo.outcomes.set(outcomesKey(nodesKeyOf(step)), lines);
  }

  private count(step: OpenedStep, node: NodeRow): void {
    const { tally } = step;
    if (node.status === 'pending') return;
    tally.bytes += node.bytes;
    if (node.status === 'completed') {
      tally.completed++;
      if (node.retryable) tally.childRuns!.flawed++;
      // A handler that returns in spite of a cancellation keeps its result, and a clean-up must be told of it.
      if (step.state.status === 'cancelled' && step.planned.kind !== 'fanOut') this.changes.endStep(step, 'completed');
      return;
    }
    tally.failed++;
    tally.failedItems += itemsOf(step, { first: node.index, count: 1 }).count;
    const tolerance = toleranceOf(step);
    if (step.state.status !== 'running' || tally.failedItems <= tolerance) return;
    const error = JSON.parse(node.error!) as NodeError;
    if (tolerance > 0)
      error.message += ` (${tally.failedItems} items have failed, and toleratedFailures allows ${tolerance})`;
    this.changes.failStep(step, error);
  }
}

function rowsOf(steps: StepNodes[]): NodeRow[] {
  return steps.flatMap(({ nodes }) => [...nodes.values()]);
}
