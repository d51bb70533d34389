import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { currentJob, NonRetryableError, RetryAfterError } from 'nestjs-flexiq';
import { behaviourOf, TASK_OPTIONS } from './behaviour.js';

export const RATE_LIMIT = { max: 25, perMs: 200 };

export const QUEUES = {
  default: { concurrency: 30 },
  side: { concurrency: 10 },
  limited: { concurrency: 10, rateLimit: RATE_LIMIT },
};

/** The tasks, as `startFlexiq` takes them. They keep no state, so any process can run any attempt. */
export function modelTasks(handler = perform) {
  const backoff = { initialMs: 5, maxMs: 20 };
  return Object.fromEntries(
    Object.entries(TASK_OPTIONS).map(([name, options]) => [name, [handler, { ...options, backoff }]]),
  );
}

/** The last argument is the script. Once its file `fix` exists, the failures that can be fixed are. */
export async function perform(...args) {
  const script = args.pop();
  const { nodeName, attempt, signal } = currentJob();
  if (args[0]?.[Symbol.asyncIterator]) args[0] = await collect(args[0]);
  const { postpones, failures, fatal, message, result } = behaviourOf(script, nodeName, args, existsSync(script.fix));
  // Some handlers heed their signal and some do not.
  if (script.workMs > 0) await sleep(script.workMs, undefined, script.length % 2 ? { signal } : {});
  // Postponing leaves no trace in the job, so only chance can end it.
  if (postpones && Math.random() < 0.5) throw new RetryAfterError(10);
  if (fatal) throw new NonRetryableError(message);
  if (attempt <= failures) throw new Error(message);
  return result();
}

async function collect(stream) {
  const values: unknown[] = [];
  for await (const value of stream) values.push(value);
  return values;
}
