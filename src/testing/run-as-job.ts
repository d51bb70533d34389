import { randomUUID } from 'node:crypto';
import { type Job, withJob } from '../worker/current-job.js';

/** The parts of a job that a test cares about. */
export type TestJob = Partial<Job>;

/** Calls `fn` as if a worker had, so that `currentJob()` works inside it. Returns what `fn` returns. */
export function runAsJob<T>(fn: () => T, job: TestJob = {}): T {
  const { runId = randomUUID(), index } = job;
  const nodeName = job.nodeName ?? (index === undefined ? 'test' : `test[${index}]`);
  return withJob(
    {
      runId,
      nodeName,
      index,
      attempt: job.attempt ?? 1,
      idempotencyKey: job.idempotencyKey ?? `${runId}:${nodeName}`,
      signal: job.signal ?? new AbortController().signal,
      progress: job.progress ?? (() => {}),
      input: job.input ?? (async () => undefined),
    },
    fn,
  );
}
