import type { Cancellation } from '../broker/messages.js';

/** More steps than can have packs in flight. */
const REMEMBERED = 20_000;
/** Long enough for the tracker's word to arrive. It may never, if the failure was that of a stale attempt. */
const HOLD_BACK_MS = 2_000;

/** The steps whose jobs this worker must not start, though their packs may still come. */
export class Cancellations {
  private readonly until = new Map<string, number>();

  has(step: Cancellation): boolean {
    return this.until.size > 0 && (this.until.get(keyOf(step)) ?? 0) > performance.now();
  }

  isConfirmed(step: Cancellation): boolean {
    return this.until.get(keyOf(step)) === Infinity;
  }

  add(step: Cancellation): void {
    this.remember(step, Infinity);
  }

  /** For the siblings of a child whose last attempt this worker has seen fail. */
  holdBack(step: Cancellation): void {
    if (!this.isConfirmed(step)) this.remember(step, performance.now() + HOLD_BACK_MS);
  }

  private remember(step: Cancellation, until: number): void {
    this.until.set(keyOf(step), until);
    if (this.until.size > REMEMBERED) this.until.delete(this.until.keys().next().value!);
  }
}

function keyOf({ runId, step, epoch }: Cancellation): string {
  return `${runId}/${step}/${epoch}`;
}
