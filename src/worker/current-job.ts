import { AsyncLocalStorage } from 'node:async_hooks';
import { FlexiqError } from '../base/errors.js';

/** The job that a handler is running. */
export interface Job {
  runId: string;
  /** The step's name or, for a child of a fan-out, a name such as `process[3]`. */
  nodeName: string;
  /** The position among the children of a fan-out. */
  index: number | undefined;
  /** Starts at 1. */
  attempt: number;
  /** The same for every attempt of this node, after `retry()` too: hand it to services that must not act twice. */
  idempotencyKey: string;
  /** `signal.reason.code` is `timeout`, `cancelled` or `shutdown`. */
  signal: AbortSignal;
  /** Says how far the job has got, from 0 to 1. Cheap enough to call in a loop. */
  progress: (fraction: number) => void;
  /** The input of the run. */
  input: () => Promise<unknown>;
}

/** It holds something that has a job, so that the job need not be built for a handler that never asks. */
export const jobContext = new AsyncLocalStorage<{ readonly job: Job }>();

/** The job of the handler that this is called from, however deep in it and after any `await`. */
export function currentJob(): Job {
  const context = jobContext.getStore();
  if (context) return context.job;
  throw new FlexiqError(
    'NO_CURRENT_JOB',
    'currentJob() was called outside a task. In a test, call the handler inside runAsJob() from nestjs-flexiq/testing.',
  );
}

export function withJob<Result>(job: Job, work: () => Result): Result {
  return jobContext.run({ job }, work);
}
