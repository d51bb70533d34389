import { readThroughput } from '../../store/queries/inspection.js';
import { nodesKeyOf } from '../../store/queries/keys.js';
import { endOf } from '../../workflow/children.js';
import type { Condition, Step } from '../../workflow/plan.js';
import { type OpenedStep, openedStep, stepsOf } from '../../workflow/state.js';
import { hasWorkToRetry } from '../../workflow/transitions.js';
import { runningIndexes } from '../node-pages.js';
import { type RunStatus, statusOf, type WorkflowNode } from '../views.js';
import type { Inspection } from './inspection.js';

export interface RunReport extends RunStatus {
  /** Until it ended, or until now. */
  elapsedMs: number;
  /** The top-level run: this one, unless it is a child run. */
  rootRunId: string;
  retries: number;
  /** Whether `retry()` would be allowed, and have anything to do. */
  retryable: boolean;
  /** It has been cancelled, and has steps that have yet to end. */
  cancelling: boolean;
  steps: StepReport[];
}

export interface StepReport extends WorkflowNode {
  kind: Step['kind'];
  task?: string;
  /** In place of `task`: the name of the workflow that its children run. */
  workflow?: string;
  after: string[];
  condition: Condition;
  elapsedMs?: number;
  /** On a fan-out that has expanded. */
  children?: ChildCounts;
}

export interface ChildCounts {
  total: number;
  completed: number;
  failed: number;
  running: number;
  pending: number;
  cancelled: number;
  /** How fast children have settled of late, while the fan-out runs. */
  perSecond?: number;
  remainingMs?: number;
}

const RATE_ROWS = 10_000;
const RATE_WINDOW_MS = 60_000;
/** With fewer than this in the window, the rate is taken over a longer time. */
const RATE_MIN_COUNT = 20;

export async function readRunReport(inspection: Inspection): Promise<RunReport> {
  const { run, nodes, snapshot } = inspection;
  const elapsed = (from: number, to: number | null | undefined) => Math.max((to ?? snapshot.now()) - from, 0);
  const own = await nodes.readSteps();
  const steps = stepsOf(run).map(async ({ planned, state, position }): Promise<StepReport> => {
    const fanOut = planned.kind === 'fanOut' ? openedStep(run, position) : undefined;
    return {
      ...own[position]!,
      kind: planned.kind,
      task: planned.task,
      workflow: planned.kind === 'fanOut' ? planned.workflow?.name : undefined,
      after: planned.after.map((at) => run.plan.steps[at]!.name),
      condition: planned.condition,
      elapsedMs: state.startedAt && elapsed(state.startedAt, state.completedAt),
      children: fanOut && (await countChildren(inspection, fanOut)),
    };
  });
  return {
    ...statusOf(run),
    elapsedMs: elapsed(run.createdAt, run.completedAt),
    rootRunId: run.rootId,
    retries: run.epoch,
    retryable: !run.parentId && run.state !== 'running' && hasWorkToRetry(run),
    cancelling: run.state === 'running' && run.cancels > 0,
    steps: await Promise.all(steps),
  };
}

async function countChildren(inspection: Inspection, step: OpenedStep): Promise<ChildCounts> {
  const { width: total, completed, failed } = step.tally;
  const unsettled = total - completed - failed;
  const running = Math.min(runningIndexes(step, inspection.activity).size, unsettled);
  const counts = { total, completed, failed, running, pending: 0, cancelled: 0 };
  if (step.state.status !== 'running') return { ...counts, cancelled: unsettled - running };
  const perSecond = await readRate(inspection, step);
  const remainingMs = perSecond && Math.round((unsettled / perSecond) * 1_000);
  return { ...counts, pending: unsettled - running, perSecond, remainingMs };
}

/** Children leave in index order, so those that settled last lie just below those in flight. */
async function readRate({ snapshot, activity }: Inspection, step: OpenedStep): Promise<number | undefined> {
  const inFlight = activity.dispatches.filter((dispatch) => dispatch.step === step.position).map(endOf);
  const below = inFlight.length > 0 ? inFlight.reduce((a, b) => Math.max(a, b)) : step.tally.width;
  const now = snapshot.now();
  const after = now - RATE_WINDOW_MS;
  const { all, recent } = await readThroughput(snapshot, nodesKeyOf(step), { below, limit: RATE_ROWS, after });
  const [count, since] =
    recent.count >= RATE_MIN_COUNT ? [recent.count, Math.max(recent.since ?? after, after)] : [all.count, all.since];
  return since !== null && since < now ? (count * 1_000) / (now - since) : undefined;
}
