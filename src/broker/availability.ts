import { FlexiqError, messageOf } from '../base/errors.js';

/** Whether a broker would try a publish now, and who wants to hear when that changes. */
export class Availability {
  private readonly listeners = new Set<(available: boolean) => void>();
  private available = false;

  get value(): boolean {
    return this.available;
  }

  set(available: boolean): void {
    if (available === this.available) return;
    this.available = available;
    for (const listener of this.listeners) listener(available);
  }

  watch(listener: (available: boolean) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }
}

export function brokerUnavailable(cause: unknown): FlexiqError {
  return new FlexiqError('BROKER_UNAVAILABLE', `The broker is unavailable: ${messageOf(cause)}`, { cause });
}
