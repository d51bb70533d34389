import type { NodeError } from '../base/errors.js';
import { type NodeStatus, type Progress, progressOf, type Run, type RunState } from '../workflow/state.js';
import { errorOf } from '../workflow/transitions.js';

export interface WorkflowRun<TResult = unknown> {
  runId: string;
  name: string;
  state: RunState;
  /** That of the last declared `on_success` step, if it completed. Only `wait()` reads it. */
  result: TResult;
  /** The first failure that was not tolerated. */
  error?: NodeError;
  /** `total` grows as fan-outs expand. */
  progress: Progress;
  parentRunId?: string;
  createdAt: Date;
  completedAt?: Date;
}

/** A run without its result, which is cheap to read at any width. */
export type RunStatus = WorkflowRun<undefined>;

export interface WorkflowNode {
  /** The step's name or, for a child of a fan-out, a name such as `process[3]`. */
  nodeName: string;
  /** The position among the children of a fan-out. */
  index?: number;
  status: NodeStatus;
  /** On a fan-out that has expanded, how many children it has. */
  fanOutCount?: number;
  /** How many have started. */
  attempts: number;
  /** Why it failed or, while it waits for a retry, why its last attempt did. */
  error?: NodeError;
  /** From 0 to 1. */
  progress: number;
  queue: string;
  priority: number;
  /** Set when no live worker serves its queue or has its task. */
  waitingReason?: string;
  /** The run that a child of a fan-out of workflows stands for. */
  childRunId?: string;
  startedAt?: Date;
  completedAt?: Date;
}

export function statusOf(run: Run): RunStatus {
  return {
    runId: run.id,
    name: run.name,
    state: run.state,
    result: undefined,
    error: errorOf(run),
    progress: progressOf(run),
    parentRunId: run.parentId ?? undefined,
    createdAt: new Date(run.createdAt),
    completedAt: dateOf(run.completedAt),
  };
}

export function dateOf(time: number | null | undefined): Date | undefined {
  return time === null || time === undefined ? undefined : new Date(time);
}
