import { succeedsWithin } from '../../base/within.js';

const ANSWER_MS = 15_000;

/** Bounds a request that involves a quorum queue. One can go unanswered for good while heartbeats go on. */
export async function answerTo<T>(request: string, reply: Promise<T>): Promise<T> {
  if (!(await succeedsWithin(ANSWER_MS, Promise.allSettled([reply])))) throw new Error(`${request} got no answer`);
  return reply;
}
