import { Logger } from '@nestjs/common';
import { quote } from '../base/check.js';
import { FlexiqError, hasCode, type RetryAfterError, toNodeError } from '../base/errors.js';
import { MAX_INT32 } from '../base/rules.js';
import { pluralize } from '../base/text.js';
import { describeEncoded } from '../base/values.js';
import type { Failure, PackOrder } from '../broker/messages.js';
import { encodeValue } from '../store/stored-values.js';
import { type AttemptPolicy, backoffMs } from '../workflow/precedence.js';

const logger = new Logger('Flexiq');

/** @param batchItems How many items the job had, if it had a batch. */
export function encodeResult(result: unknown, maxBytes: number, batchItems?: number): string | string[] {
  const encoded = encodeValue(result, maxBytes, 'result');
  if (batchItems === undefined || result === undefined) return encoded;
  if (typeof encoded !== 'string' && encoded.length === batchItems) return encoded;
  const returned = typeof encoded === 'string' ? describeEncoded(encoded) : pluralize(encoded.length, 'result');
  throw new FlexiqError(
    'INVALID_RESULT',
    `The task got a batch of ${pluralize(batchItems, 'item')} and returned ${returned}. ` +
      'With batchSize, return an array with one result for each item, or nothing.',
  );
}

export interface FailedAttempt {
  order: PackOrder;
  nodeName: string;
  thrown: unknown;
  /** Another attempt would only do the same. */
  permanent: boolean;
}

/** Decides whether, and when, a job runs again. The worker does it because only it knows the task's own options. */
export function judgeFailure({ order, nodeName, thrown, permanent }: FailedAttempt, policy: AttemptPolicy): Failure {
  const delayMs = hasCode(thrown, 'RETRY_AFTER') ? (thrown as RetryAfterError).delayMs : NaN;
  if (Number.isFinite(delayMs)) return { retryInMs: Math.min(Math.max(Math.ceil(delayMs), 0), MAX_INT32) };
  const attempt = order.attempts + 1;
  const error = toNodeError(thrown, nodeName);
  const what = `Task ${quote(order.task)} failed on attempt ${attempt} of node ${quote(nodeName)} in run ${order.runId}`;
  const why = JSON.stringify(`${error.name}: ${error.message}`);
  if (permanent || hasCode(thrown, 'NON_RETRYABLE') || attempt > policy.maxRetries) {
    logger.error(`${what}, for good: ${why}`);
    return { error };
  }
  const retryInMs = backoffMs(policy.backoff, attempt);
  logger.warn(`${what}, and runs again in ${retryInMs} ms: ${why}`);
  return { error, retryInMs };
}
