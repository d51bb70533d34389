import { inspect, types } from 'node:util';

export type FlexiqErrorCode =
  | 'INVALID_OPTIONS'
  | 'INVALID_WORKFLOW'
  | 'INVALID_TASK'
  | 'INVALID_RESULT'
  | 'UNSTORABLE_VALUE'
  | 'LIMIT_EXCEEDED'
  | 'NOT_AN_ARRAY'
  | 'RUN_NOT_FOUND'
  | 'NODE_NOT_FOUND'
  | 'INVALID_STATE'
  | 'NO_CURRENT_JOB'
  | 'WAIT_TIMEOUT'
  | 'SCHEMA_MISMATCH'
  | 'DATABASE_UNAVAILABLE'
  | 'BROKER_UNAVAILABLE'
  | 'DIRECTORY_LOCKED'
  | 'CLOSED'
  | 'WORKER_LOST'
  | 'NON_RETRYABLE'
  | 'RETRY_AFTER'
  | AbortCode;

/** Why a job's signal was aborted: the `code` of `signal.reason`. */
export type AbortCode = 'timeout' | 'cancelled' | 'shutdown';

/** The base of everything that this library throws. */
export class FlexiqError extends Error {
  override name = 'FlexiqError';

  constructor(
    readonly code: FlexiqErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Throw it from a task to fail the node at once, whatever attempts are left. */
export class NonRetryableError extends FlexiqError {
  override name = 'NonRetryableError';

  constructor(message = 'The task failed and must not be retried.', options?: ErrorOptions) {
    super('NON_RETRYABLE', message, options);
  }
}

/** Throw it from a task to run again after `delayMs`, without spending an attempt. */
export class RetryAfterError extends FlexiqError {
  override name = 'RetryAfterError';

  constructor(
    readonly delayMs: number,
    options?: ErrorOptions,
  ) {
    super('RETRY_AFTER', `The task asked to run again in ${delayMs} ms.`, options);
    if (!Number.isFinite(delayMs)) {
      throw new FlexiqError(
        'INVALID_OPTIONS',
        `RetryAfterError got ${inspect(delayMs)}. Pass the delay as a number of milliseconds.`,
      );
    }
  }
}

/** Compares codes, not classes: an app can hold this package twice, as ESM and as CommonJS. */
export function hasCode(error: unknown, code: FlexiqErrorCode): error is FlexiqError {
  return types.isNativeError(error) && propertyOf(error, 'code') === code;
}

/** A failure as it is stored and shown. */
export interface NodeError {
  name: string;
  message: string;
  stack?: string;
  /** The node where the failure began. */
  nodeName: string;
}

const MAX_NAME_LENGTH = 200;
const MAX_CAUSES = 3;
const MAX_TEXT_LENGTH = 8_000;

/** Describes whatever was thrown, within a bounded size. */
export function toNodeError(thrown: unknown, nodeName: string): NodeError {
  const name = propertyOf(thrown, 'name');
  return {
    name: typeof name === 'string' ? name.slice(0, MAX_NAME_LENGTH) : 'Error',
    message: messageOf(thrown).slice(0, MAX_TEXT_LENGTH),
    stack: stackOf(thrown)?.slice(0, MAX_TEXT_LENGTH),
    nodeName,
  };
}

/** With those of its causes, which are often the only part that says what went wrong, as with `fetch`. */
function stackOf(thrown: unknown, depth = 0): string | undefined {
  const [stack, cause] = [propertyOf(thrown, 'stack'), propertyOf(thrown, 'cause')];
  if (typeof stack !== 'string') return undefined;
  if (cause === undefined || depth === MAX_CAUSES) return stack;
  return `${stack}\nCaused by: ${stackOf(cause, depth + 1) ?? messageOf(cause)}`;
}

export function messageOf(thrown: unknown, depth = 0): string {
  if (typeof thrown === 'string') return thrown;
  const [message, errors] = [propertyOf(thrown, 'message'), propertyOf(thrown, 'errors')];
  // A refused connection to a host with several addresses is an AggregateError with no message of its own.
  if (message === '' && depth < MAX_CAUSES && !types.isProxy(errors) && Array.isArray(errors))
    return errors.map((one) => messageOf(one, depth + 1)).join('; ');
  if (typeof message === 'string') return message;
  return types.isNativeError(thrown) ? 'An error with no message.' : inspect(thrown, { customInspect: false });
}

/** Users' code can throw anything, even a value whose properties throw. */
function propertyOf(thrown: unknown, key: string): unknown {
  try {
    return (Object(thrown) as Record<string, unknown>)[key];
  } catch {
    return undefined;
  }
}
