import type { NodeError } from '../base/errors.js';
import type { Roster } from '../runs/roster.js';
import { type Dispatch, readDispatches } from '../store/queries/dispatches.js';
import { nodesKeyOf } from '../store/queries/keys.js';
import { type NodeSummary, readNodes } from '../store/queries/nodes.js';
import { readRunningChildren } from '../store/queries/runs.js';
import type { Transaction } from '../store/sql.js';
import { endOf, nodeNameOf, type Span } from '../workflow/children.js';
import { type OpenedStep, openedStep, openedSteps, progressOf, type Run, stepsOf } from '../workflow/state.js';
import { findStep } from './node-names.js';
import { type Activity, runningIndexes, selectChildren, waitingStatus } from './node-pages.js';
import type { NodesOptions } from './options.js';
import { dateOf, type WorkflowNode } from './views.js';

/** Rows read at once, so that a million nodes are not held twice over. */
const READ_SPAN = 20_000;

export async function readActivity(snapshot: Transaction, run: Run): Promise<Activity> {
  const hasChildRuns = run.steps.some(({ tally }) => tally?.childRuns?.active);
  const [dispatches, runningChildren] = await Promise.all([
    readDispatches(snapshot, [run.id]),
    hasChildRuns ? readRunningChildren(snapshot, [run.id]) : [],
  ]);
  return { dispatches, runningChildren };
}

/** Puts nodes together from their steps, their rows and what is in flight: most that have not settled have no row. */
export class NodeReader {
  constructor(
    readonly snapshot: Transaction,
    readonly run: Run,
    private readonly roster: Roster,
    readonly activity: Activity,
  ) {}

  async read({ step: name, status, offset = 0, limit = Infinity }: NodesOptions): Promise<WorkflowNode[]> {
    const steps = name === undefined ? stepsOf(this.run) : [findStep(this.run, name)];
    const own = await this.readSteps(steps);
    const nodes: WorkflowNode[] = [];
    const isWanted = (node: WorkflowNode) => !status || node.status === status;
    let skip = offset;
    for (const [at, { position, planned }] of steps.entries()) {
      if (isWanted(own[at]!) && skip-- <= 0 && nodes.length < limit) nodes.push(own[at]!);
      const fanOut = planned.kind === 'fanOut' ? openedStep(this.run, position) : undefined;
      if (!fanOut || nodes.length >= limit) continue;
      const page = { offset: Math.max(skip, 0), limit: limit - nodes.length };
      const { spans, total } = await selectChildren(this.snapshot, fanOut, this.activity, status, page);
      skip -= total;
      for (const child of await this.readChildren(fanOut, spans)) if (isWanted(child)) nodes.push(child);
    }
    return nodes;
  }

  /** The steps alone, without their children. */
  async readSteps(steps = stepsOf(this.run)): Promise<WorkflowNode[]> {
    const single = openedSteps(this.run).filter(({ planned }) => planned.kind !== 'fanOut');
    const spans = single.map((step) => ({ ...nodesKeyOf(step), first: 0, count: 1 }));
    const rows = new Map((await readNodes(this.snapshot, spans)).map((row) => [row.step, row]));
    return steps.map((step) => {
      const { status, error, startedAt, completedAt } = step.state;
      const opened = openedStep(this.run, step.position);
      if (opened && step.planned.kind !== 'fanOut') {
        const job = this.describer(opened)(0, rows.get(step.position));
        return status === 'cancelled' ? { ...job, status, completedAt: dateOf(completedAt) } : job;
      }
      const { queue, priority } = this.roster.laneOf(step);
      const tally = opened?.tally;
      return {
        nodeName: step.planned.name,
        status,
        fanOutCount: tally?.width,
        attempts: 0,
        error,
        progress: tally?.width ? (tally.completed + tally.failed) / tally.width : Number(status === 'completed'),
        queue,
        priority,
        waitingReason: opened && this.waitingReason(opened),
        startedAt: dateOf(startedAt),
        completedAt: dateOf(completedAt),
      };
    });
  }

  async readChildren(step: OpenedStep, spans: Span[]): Promise<WorkflowNode[]> {
    const describe = this.describer(step);
    const nodes: WorkflowNode[] = [];
    for (const part of inParts(spans)) {
      const keyed = part.map((span) => ({ ...nodesKeyOf(step), ...span }));
      const rows = new Map((await readNodes(this.snapshot, keyed)).map((row) => [row.index, row]));
      for (const span of part) {
        for (let index = span.first; index < endOf(span); index++) nodes.push(describe(index, rows.get(index)));
      }
    }
    return nodes;
  }

  private describer(step: OpenedStep): (index: number, row?: NodeSummary) => WorkflowNode {
    const { queue, priority } = this.roster.laneOf(step);
    const running = runningIndexes(step, this.activity);
    const waitingReason = step.tally.childRuns ? undefined : this.waitingReason(step);
    return (index, row) => {
      const settled = row?.status === 'pending' ? undefined : row?.status;
      const work = settled ? undefined : running.get(index);
      const status = settled ?? (work ? 'running' : waitingStatus(step));
      const node: WorkflowNode = {
        nodeName: nodeNameOf(step.planned, index),
        index: step.planned.kind === 'fanOut' ? index : undefined,
        status,
        attempts: row?.attempts ?? 0,
        error: row?.error ? (JSON.parse(row.error) as NodeError) : undefined,
        progress: Number(status === 'completed'),
        queue,
        priority,
        waitingReason: status === 'pending' ? waitingReason : undefined,
        childRunId: row?.childRunId ?? undefined,
        startedAt: dateOf(row?.startedAt),
        completedAt: dateOf(status === 'cancelled' ? step.state.completedAt : row?.completedAt),
      };
      return work ? { ...node, ...this.describeWork(work) } : node;
    };
  }

  /** What is known of a running node from its job in flight, or from the child run that it stands for. */
  private describeWork(work: Dispatch | Run): Partial<WorkflowNode> {
    if ('plan' in work) {
      const { total, completed, failed } = progressOf(work);
      return { progress: (completed + failed) / total, waitingReason: this.waitingReasonIn([work]) };
    }
    return { attempts: work.attempts + 1, progress: work.progress ?? 0, startedAt: dateOf(work.startedAt) };
  }

  private waitingReason(step: OpenedStep): string | undefined {
    if (step.state.status !== 'running') return undefined;
    if (!step.tally.childRuns) return this.roster.waitingReason(this.roster.laneOf(step), this.snapshot.now());
    return this.waitingReasonIn(this.activity.runningChildren.filter(({ origin }) => origin!.step === step.position));
  }

  private waitingReasonIn(childRuns: Run[]): string | undefined {
    const steps = childRuns.flatMap(openedSteps).filter(({ tally }) => !tally.childRuns);
    return steps.map((step) => this.waitingReason(step)).find(Boolean);
  }
}

/** The same indexes, in groups of bounded size. */
function* inParts(spans: Span[]): Generator<Span[]> {
  let part: Span[] = [];
  let size = 0;
  for (const span of spans) {
    for (let { first } = span; first < endOf(span);) {
      const count = Math.min(endOf(span) - first, READ_SPAN - size);
      part.push({ first, count });
      first += count;
      size += count;
      if (size < READ_SPAN) continue;
      yield part;
      [part, size] = [[], 0];
    }
  }
  if (size > 0) yield part;
}
