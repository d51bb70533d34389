import { quote } from '../../base/check.js';
import { isStream } from '../../runs/arguments.js';
import { readInputs } from '../../store/queries/runs.js';
import type { Sql } from '../../store/sql.js';
import { referenceTo } from '../../store/stored-values.js';
import { batchSizeOf } from '../../workflow/children.js';
import { type OpenedStep, openedStep, type RunStep, stepAt } from '../../workflow/state.js';
import { reasonOf } from '../../workflow/transitions.js';
import { findNode } from '../node-values.js';
import { findStep } from '../nodes.js';
import type { WorkflowNode } from '../views.js';
import type { Inspection } from './inspection.js';
import { glimpseItem, glimpseJobResult, glimpseStepResult, glimpseStowed, preview } from './previews.js';

/** A node with previews of its values, which are text of a bounded length. */
export interface NodeReport extends WorkflowNode {
  step: string;
  /** Where each argument comes from, and what it is. Absent until the node's turn has come. */
  args?: { source: string; preview: string }[];
  /** Absent until it has completed. */
  result?: string;
}

type Argument = [source: string, glimpse: Promise<unknown>];

/** A step may come after a thousand others. */
const MAX_PREDECESSORS = 20;

export async function readNodeReport({ snapshot, run, nodes }: Inspection, nodeName: string): Promise<NodeReport> {
  const { step, index } = findNode(run, nodeName);
  const planned = step ?? findStep(run, nodeName);
  const [node] = await (step && index !== undefined
    ? nodes.readChildren(step, [{ first: index, count: 1 }])
    : nodes.readSteps([planned]));
  const report = { ...node!, step: planned.step.name };
  if (!step) return report;

  const args = await Promise.all(
    argumentsOf(snapshot, step, index).map(async ([source, glimpse]) => ({ source, preview: preview(await glimpse) })),
  );
  if (report.status !== 'completed') return { ...report, args };
  const result = index === undefined ? glimpseStepResult(snapshot, step) : glimpseJobResult(snapshot, step, index);
  return { ...report, args, result: preview(await result) };
}

/** What `readJobValues` would give, an argument at a time, so that a huge one hides no other. */
function argumentsOf(sql: Sql, opened: OpenedStep, index: number | undefined): Argument[] {
  const { run, step, tally } = opened;
  const stowed = (text: string) => glimpseStowed(sql, run.rootId, text);
  if (tally.items && index === undefined) return [['Items', stowed(referenceTo(tally.items))]];

  const args: Argument[] = [];
  if (index !== undefined) {
    args.push([batchSizeOf(step) ? 'Batch' : 'Item', glimpseItem(sql, opened, index)]);
  } else if (step.after.length === 0 && run.inputBytes !== null) {
    args.push(['Input of the run', readInputs(sql, [run.id]).then((inputs) => stowed(inputs.get(run.id)!))]);
  } else {
    const settled = step.condition !== 'on_success' && !isStream(step);
    for (const predecessor of step.after.slice(0, MAX_PREDECESSORS).map((position) => stepAt(run, position))) {
      args.push([`From ${quote(predecessor.step.name)}`, glimpseOutcome(sql, predecessor, settled)]);
    }
  }
  if (step.args) args.push(['Fixed arguments', stowed(step.args)]);
  return args;
}

async function glimpseOutcome(sql: Sql, step: RunStep, settled: boolean): Promise<unknown> {
  if (step.state.status !== 'completed') return { status: 'rejected', reason: reasonOf(step) };
  const value = await glimpseStepResult(sql, openedStep(step.run, step.position)!);
  return settled ? { status: 'fulfilled', value } : value;
}
