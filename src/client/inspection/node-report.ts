import { quote } from '../../base/check.js';
import type { NodeError } from '../../base/errors.js';
import { readInputs } from '../../store/queries/runs.js';
import type { Sql } from '../../store/sql.js';
import { referenceTo } from '../../store/stored-values.js';
import { batchSizeOf } from '../../workflow/children.js';
import { type OpenedStep, openedStep, type RunStep, stepAt } from '../../workflow/state.js';
import { reasonOf } from '../../workflow/transitions.js';
import { findNode, findStep } from '../node-names.js';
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
  const owner = step ?? findStep(run, nodeName);
  const [node] = await (step && index !== undefined
    ? nodes.readChildren(step, [{ first: index, count: 1 }])
    : nodes.readSteps([owner]));
  const report = { ...node!, step: owner.planned.name };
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
  const { run, planned, state, tally } = opened;
  const stowed = (text: string) => glimpseStowed(sql, run.rootId, text);
  if (tally.items && index === undefined) return [['Items', stowed(referenceTo(tally.items))]];

  const args: Argument[] = [];
  if (index !== undefined) {
    args.push([batchSizeOf(planned) ? 'Batch' : 'Item', glimpseItem(sql, opened, index)]);
  } else if (planned.after.length === 0 && run.inputBytes !== null) {
    args.push(['Input of the run', readInputs(sql, [run.id]).then((inputs) => stowed(inputs.get(run.id)!))]);
  } else {
    for (const position of planned.after.slice(0, MAX_PREDECESSORS)) {
      const predecessor = stepAt(run, position);
      const glimpse =
        planned.condition === 'on_success'
          ? glimpseStepResult(sql, openedStep(run, position)!)
          : glimpseOutcome(sql, predecessor, state.withheld?.[position]);
      args.push([`From ${quote(predecessor.planned.name)}`, glimpse]);
    }
  }
  if (planned.args) args.push(['Fixed arguments', stowed(planned.args)]);
  return args;
}

/** What a conditional step is told of one of its predecessors. */
async function glimpseOutcome(sql: Sql, step: RunStep, withheld: NodeError | undefined): Promise<unknown> {
  if (withheld || step.state.status !== 'completed') return { status: 'rejected', reason: withheld ?? reasonOf(step) };
  return { status: 'fulfilled', value: await glimpseStepResult(sql, openedStep(step.run, step.position)!) };
}
