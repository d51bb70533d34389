import type { NodeError } from '../base/errors.js';
import type { JobOptions, Plan, Step } from './plan.js';

export const RUN_STATES = ['running', 'completed', 'failed', 'cancelled'] as const;
export type RunState = (typeof RUN_STATES)[number];

export const NODE_STATUSES = ['pending', 'running', 'completed', 'failed', 'cancelled', 'skipped'] as const;
export type NodeStatus = (typeof NODE_STATUSES)[number];

/** Counts of nodes: steps, their children, and the nodes of child runs. */
export interface Progress {
  total: number;
  completed: number;
  failed: number;
}

/** A list in the payload table, where any slice of it can be read without the rest. */
export interface StoredList {
  id: string;
  count: number;
  bytes: number;
}

/** The jobs of a step that has opened. A step that is not a fan-out has exactly one, so all steps count alike. */
export interface Tally {
  /** The run's epoch when the step opened. It keeps a step's nodes apart from those it had before a retry. */
  generation: number;
  width: number;
  completed: number;
  failed: number;
  /** What tolerance counts: more than `failed` when children take batches. */
  failedItems: number;
  /** The size of the outcomes so far, to tell without reading them whether they fit a message or a limit. */
  bytes: number;
  /** Some job went back to the backlog, and may still be there when an earlier attempt completes the step. */
  requeued?: true;
  items?: StoredList;
  childRuns?: ChildRuns;
}

/** Where a fan-out of workflows stands. Its child runs are created in index order, a window at a time. */
export interface ChildRuns {
  created: number;
  /** After a retry, the created runs from this index on have yet to be looked at again. */
  revisitFrom?: number;
  active: number;
  /** Completed, but with failures that were tolerated: a retry has work there. */
  flawed: number;
  /** How many cancellations have been passed down. */
  cancels: number;
  progress: Progress;
}

export interface StepState {
  /** `running` from the moment that the step opens, whether or not a worker has started on it. */
  status: NodeStatus;
  tally?: Tally;
  error?: NodeError;
  /** On a conditional step: by position, why it cannot be given the result of a predecessor that completed. */
  withheld?: Record<number, NodeError>;
  /** On a skipped step, the position of the failed or cancelled step that is the root cause, if there is one. */
  cause?: number;
  startedAt?: number;
  completedAt?: number;
}

/** The node that a child run stands for, and what it inherits from there. */
export interface Origin {
  step: number;
  generation: number;
  index: number;
  /** That node's idempotency key, which its own keys start with. They stay the same if a retry replaces this run. */
  key: string;
  /** About how many runs of its tree can be open at its level, itself included. */
  breadth: number;
  /** A conditional step above waits for aborted handlers, so this run stays open until its own have returned. */
  drains: boolean;
}

/** All that is needed to advance a run. Its size depends on the plan, never on the width of a fan-out. */
export interface Run {
  id: string;
  /** The top of its tree. That run's row is the lock for the whole tree. */
  rootId: string;
  parentId: string | null;
  origin: Origin | null;
  name: string;
  plan: Plan;
  /** The options of last resort for its steps, from `submit()` or from the fan-out above. */
  defaults: JobOptions;
  /** `null` when the run has no input. */
  inputBytes: number | null;
  /** The propagation fields of the trace that submitted it. */
  trace: Record<string, string> | null;
  state: RunState;
  /** One for each step of the plan. */
  steps: StepState[];
  /** How many times it has been retried. */
  epoch: number;
  /** How many times it has been cancelled in this epoch: the second time takes the `always` steps too. */
  cancels: number;
  /** Like every time in the engine, milliseconds since 1970. */
  createdAt: number;
  completedAt: number | null;
}

/** One step of one run: what was planned, and where it stands. */
export interface RunStep {
  run: Run;
  position: number;
  planned: Step;
  state: StepState;
}

export interface OpenedStep extends RunStep {
  tally: Tally;
}

export function stepAt(run: Run, position: number): RunStep {
  return { run, position, planned: run.plan.steps[position]!, state: run.steps[position]! };
}

export function stepsOf(run: Run): RunStep[] {
  return run.steps.map((_, position) => stepAt(run, position));
}

/** The step, if it has opened; given a `generation`, only if no retry has reset it since. */
export function openedStep(run: Run | undefined, position: number, generation?: number): OpenedStep | undefined {
  const tally = run?.steps[position]?.tally;
  if (!run || !tally || (generation !== undefined && generation !== tally.generation)) return undefined;
  return { ...stepAt(run, position), tally };
}

export function openedSteps(run: Run): OpenedStep[] {
  return run.steps.flatMap((_, position) => openedStep(run, position) ?? []);
}

export function hasEnded({ status }: StepState): boolean {
  return status !== 'pending' && status !== 'running';
}

/** Ended before all of its jobs had, so some may still be on their way or running. */
export function wasStopped({ status }: StepState): boolean {
  return status === 'failed' || status === 'cancelled';
}

export function progressOf(run: Run): Progress {
  const progress = { total: 0, completed: 0, failed: 0 };
  for (const { planned, state } of stepsOf(run)) {
    const { status, tally } = state;
    addProgress(progress, { total: 1, completed: Number(status === 'completed'), failed: Number(status === 'failed') });
    if (tally && planned.kind === 'fanOut') addProgress(progress, { ...tally, total: tally.width });
    if (tally?.childRuns) addProgress(progress, tally.childRuns.progress);
  }
  return progress;
}

export function addProgress(sum: Progress, part: Progress, sign: 1 | -1 = 1): void {
  sum.total += sign * part.total;
  sum.completed += sign * part.completed;
  sum.failed += sign * part.failed;
}
