import type { Backoff, JobOptions, TaskOptions } from './plan.js';
import type { RunStep } from './state.js';

export const DEFAULT_QUEUE = 'default';

/**
 * A step's options, on either side of its task's. They stay apart because only the processes that have the task
 * know what it sets, and the submitter need not be one of them.
 */
export interface OptionLayers {
  own: JobOptions;
  inherited: JobOptions;
}

export interface AttemptPolicy {
  maxRetries: number;
  backoff: Required<Backoff>;
  timeoutMs: number;
}

export function optionLayers({ run, planned }: RunStep): OptionLayers {
  const fanOut = planned.kind === 'fanIn' ? run.plan.steps[planned.after[0]!] : undefined;
  return { own: planned.options, inherited: fanOut ? overlay(run.defaults, fanOut.options) : run.defaults };
}

export function overlay(base: JobOptions, over: JobOptions): JobOptions {
  return {
    queue: over.queue ?? base.queue,
    priority: over.priority ?? base.priority,
    maxRetries: over.maxRetries ?? base.maxRetries,
    timeoutMs: over.timeoutMs ?? base.timeoutMs,
    backoff: (over.backoff ?? base.backoff) && {
      initialMs: over.backoff?.initialMs ?? base.backoff?.initialMs,
      maxMs: over.backoff?.maxMs ?? base.backoff?.maxMs,
    },
  };
}

export function resolveOptions({ own, inherited }: OptionLayers, task: TaskOptions) {
  const { queue, priority, maxRetries, timeoutMs, backoff } = overlay(overlay(inherited, task), own);
  const initialMs = backoff?.initialMs ?? 1_000;
  return {
    queue: queue ?? DEFAULT_QUEUE,
    priority: priority ?? 0,
    maxRetries: maxRetries ?? 3,
    timeoutMs: timeoutMs ?? 300_000,
    backoff: { initialMs, maxMs: backoff?.maxMs ?? Math.max(initialMs, 300_000) },
  };
}

const JITTER = 0.25;

/** The wait after a failed attempt. Jitter only shortens it, so `maxMs` is a true ceiling. */
export function backoffMs({ initialMs, maxMs }: Required<Backoff>, attempt: number): number {
  const doubled = initialMs * 2 ** Math.min(attempt - 1, 64);
  return Math.round(Math.min(doubled, maxMs) * (1 - JITTER * Math.random()));
}
