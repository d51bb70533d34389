import { existsSync } from 'node:fs';
import { currentJob, RetryAfterError } from 'nestjs-flexiq';
import { perform } from './tasks.js';

/** Watches the handlers of all workers for what only holds while no message is lost or repeated. */
export function createWitness() {
  const breaches: string[] = [];
  const limitedStarts: number[] = [];
  const attempts = new Set();
  const running = new Map();

  async function handler(...args) {
    const { cap, isLimited, fix } = args.at(-1);
    const { runId, nodeName, idempotencyKey, attempt } = currentJob();
    const [step, thisAttempt] = [`${runId} ${nodeName.split('[')[0]}`, `${idempotencyKey} ${attempt}`];
    if (isLimited) limitedStarts.push(performance.now());
    // A retry starts the attempts over.
    if (attempts.has(thisAttempt) && !existsSync(fix))
      breaches.push(`${runId} ${nodeName} ran attempt ${attempt} twice`);
    attempts.add(thisAttempt);
    running.set(step, (running.get(step) ?? 0) + 1);
    if (running.get(step) > cap) breaches.push(`${step} ran ${running.get(step)} children under a cap of ${cap}`);
    try {
      return await perform(...args);
    } catch (error) {
      if (error instanceof RetryAfterError) attempts.delete(thisAttempt);
      throw error;
    } finally {
      running.set(step, running.get(step) - 1);
    }
  }

  /** The most starts on the rate-limited queue that any period of this length saw. */
  const busiest = (periodMs) =>
    Math.max(...limitedStarts.map((from) => limitedStarts.filter((at) => at >= from && at < from + periodMs).length));

  return { handler, breaches, busiest };
}
