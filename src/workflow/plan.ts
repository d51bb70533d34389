export interface Backoff {
  /** The wait before the first retry. It doubles with each one after. */
  initialMs?: number;
  /** The longest wait. */
  maxMs?: number;
}

/** What a task may set for itself. */
export interface TaskOptions {
  /** The queue whose workers run it. Default: `'default'`. */
  queue?: string;
  /** Attempts after the first. Default: 3. */
  maxRetries?: number;
  /** Default: one second, doubling up to five minutes, with jitter. */
  backoff?: Backoff;
  /** The time allowed for one attempt; `0` for no limit. Default: five minutes. */
  timeoutMs?: number;
}

/** What a step may set for its jobs. */
export interface JobOptions extends TaskOptions {
  /** Any 32-bit integer; higher goes first. Default: 0. */
  priority?: number;
}

export type Condition = 'on_success' | 'on_failure' | 'always';

interface StepBase {
  name: string;
  /** The predecessors, as positions in `Plan.steps`, in the order given. */
  after: number[];
  condition: Condition;
  /** Only what the step itself sets; see `precedence.ts` for the rest. */
  options: JobOptions;
  /** The fixed arguments, as one encoded array. */
  args?: string;
}

export interface TaskStep extends StepBase {
  kind: 'step';
  task: string;
}

export interface FanInStep extends StepBase {
  kind: 'fanIn';
  task: string;
  stream?: boolean;
}

export interface FanOutStep extends StepBase {
  kind: 'fanOut';
  /** Exactly one of `task` and `workflow` is set. */
  task?: string;
  workflow?: Plan;
  /** The position of the step whose result holds the items; absent when they are the run's input. */
  itemsFrom?: number;
  concurrency?: number;
  batchSize?: number;
  toleratedFailures?: number | `${number}%`;
}

export type Step = TaskStep | FanInStep | FanOutStep;

/** A checked workflow as plain JSON. It is stored with each run, so that any tracker can advance the run. */
export interface Plan {
  name: string;
  /** In declared order, which need not be an order of execution. */
  steps: Step[];
}

export interface Limits {
  /** Items in one fan-out. */
  maxItems: number;
  /** Bytes in one encoded value: an input, a result, or all the results that a fan-in gets as an array. */
  maxValueBytes: number;
  /** Steps in one workflow. */
  maxSteps: number;
  /** Levels of workflows inside one another, the top one included. */
  maxDepth: number;
}

/**
 * Whether a report on a run of this plan sets off little work, whatever the widths. Child runs are many to open, and
 * a fan-out over the results of another has to gather them all.
 */
export function isLight({ steps }: Plan): boolean {
  return steps.every(
    (step) => step.kind !== 'fanOut' || (!step.workflow && steps[step.itemsFrom ?? -1]?.kind !== 'fanOut'),
  );
}
