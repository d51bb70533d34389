import * as v from 'valibot';
import { checkOptions, checkValue, optionsOf, quote } from '../base/check.js';
import { integer, MAX_INT32, name, periodMs, timerMs } from '../base/rules.js';
import type { TaskOptions } from './plan.js';

/** What RabbitMQ's limit on names leaves after the longest `<namespace>.jobs.`. */
const MAX_QUEUE_BYTES = 180;
const MAX_RETRIES = 1_000_000;

export const workflowName = name();
export const taskName = name();
export const queueName = name(MAX_QUEUE_BYTES);
export const stepName = v.pipe(
  name(),
  v.check((text) => !/\[\d+\]$/.test(text), "a name that does not end in an index, as a fan-out's children do"),
);

const backoff = v.pipe(
  optionsOf({ initialMs: v.optional(periodMs), maxMs: v.optional(periodMs) }),
  v.check(({ initialMs = 0, maxMs = Infinity }) => initialMs <= maxMs, 'one whose initialMs is at most its maxMs'),
);

const taskEntries = {
  queue: v.optional(queueName),
  maxRetries: v.optional(integer(0, MAX_RETRIES)),
  backoff: v.optional(backoff),
  timeoutMs: v.optional(timerMs()),
};

export const taskOptions = optionsOf(taskEntries);

/** The rules of `JobOptions`. */
export const jobEntries = { ...taskEntries, priority: v.optional(integer(-MAX_INT32 - 1)) };

export function checkTaskName(task: unknown, subject = 'The name of a task'): string {
  return checkValue(taskName, task, subject, 'INVALID_TASK');
}

export function checkTask(task: unknown, options: unknown): TaskOptions {
  return checkOptions(taskOptions, options, `on task ${quote(checkTaskName(task))}`);
}
