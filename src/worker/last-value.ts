import { fromEvent, lastValueFrom, takeUntil, type Observable } from 'rxjs';

/** The result of a handler that returned an Observable. An abort unsubscribes, and rejects with its reason. */
export async function lastValueOf(source: Observable<unknown>, signal: AbortSignal): Promise<unknown> {
  signal.throwIfAborted();
  const last = await lastValueFrom(source.pipe(takeUntil(fromEvent(signal, 'abort'))), { defaultValue: undefined });
  // What an Observable had emitted when it was cut short is not its result.
  signal.throwIfAborted();
  return last;
}
