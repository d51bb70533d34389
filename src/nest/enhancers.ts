import { AsyncResource } from 'node:async_hooks';
import type { CanActivate, ExecutionContext, NestInterceptor, PipeTransform, Type } from '@nestjs/common';
import { defer, isObservable, lastValueFrom, mergeMap, Observable, of } from 'rxjs';
import { hasCode, messageOf, NonRetryableError } from '../base/errors.js';
import { lastValueOf } from '../worker/last-value.js';
import type { TaskExecutionContext } from './execution-context.js';

/** Throws unless every guard lets the attempt through. A refusal is final; a guard that breaks is tried again. */
export async function checkGuards(guards: CanActivate[], context: ExecutionContext): Promise<void> {
  for (const guard of guards) {
    const refusal = `${guard.constructor.name} refused the job`;
    let allowed: unknown;
    try {
      const verdicts = observe(() => guard.canActivate(context));
      allowed = await lastValueFrom(verdicts, { defaultValue: false });
    } catch (error) {
      throw isRefusal(error) ? new NonRetryableError(`${refusal}: ${reasonOf(error)}`, { cause: error }) : error;
    }
    if (!allowed) throw new NonRetryableError(`${refusal}.`);
  }
}

/** Passes each argument through the pipes. The next attempt would bring the same arguments, so a failure is final. */
export async function applyPipes(pipes: PipeTransform[], args: unknown[], types: Type[]): Promise<unknown[]> {
  const piped = [...args];
  for (const index of piped.keys()) {
    for (const pipe of pipes) {
      try {
        // A message's payload counts as a body in Nest, and ValidationPipe skips `custom` arguments.
        piped[index] = await pipe.transform(piped[index], { type: 'body', metatype: types[index] });
      } catch (error) {
        if (hasCode(error, 'RETRY_AFTER')) throw error;
        const message = `${pipe.constructor.name} rejected argument ${index + 1}: ${reasonOf(error)}`;
        throw new NonRetryableError(message, { cause: error });
      }
    }
  }
  return piped;
}

/**
 * Runs a handler inside the interceptors, the first outermost. It gives a promise because the worker unsubscribes from
 * an Observable at an abort, and would take a handler that is still cleaning up for one that has returned.
 */
export function intercept(
  interceptors: NestInterceptor[],
  context: TaskExecutionContext,
  handler: () => unknown,
): Promise<unknown> {
  async function callHandler() {
    const returned = await handler();
    return isObservable(returned) ? lastValueOf(returned, context.job.signal) : returned;
  }

  function enter(depth: number): Observable<unknown> {
    const interceptor = interceptors[depth];
    if (!interceptor) return defer(callHandler);
    // An interceptor may call `handle()` inside an AsyncLocalStorage, and leave the subscribing to us.
    const handle = () => new Observable(AsyncResource.bind((subscriber) => enter(depth + 1).subscribe(subscriber)));
    return observe(() => interceptor.intercept(context, { handle }));
  }

  return lastValueFrom(enter(0), { defaultValue: undefined });
}

/** Whatever `call` gives, be it a value, a promise or an Observable, as an Observable. */
function observe(call: () => unknown): Observable<unknown> {
  return defer(async () => call()).pipe(mergeMap((result) => (isObservable(result) ? result : of(result))));
}

/** Guards also say no by throwing: an `HttpException` that blames the caller, or an `RpcException`. */
function isRefusal(error: unknown): boolean {
  const thrown: { getStatus?(): number; getError?(): unknown } = Object(error);
  return thrown.getStatus ? thrown.getStatus() < 500 : thrown.getError !== undefined;
}

/** ValidationPipe's own message is only "Bad Request Exception". What is wrong is in its response. */
function reasonOf(error: unknown): string {
  const details: unknown = Object(error).getResponse?.()?.message;
  return Array.isArray(details) ? details.map((detail) => messageOf(detail)).join('; ') : messageOf(error);
}
