import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { messageOf } from './errors.js';

const MIN_RETRY_MS = 25;
const MAX_RETRY_MS = 1_000;

/** Something that can fail for a while. Logs when that starts and ends, not at every try, and paces the tries. */
export class Outage {
  private readonly logger = new Logger('Flexiq');
  private since?: number;

  /** @param subject What fails, as the start of a sentence. It must hold no password. */
  constructor(private readonly subject: string) {}

  get active(): boolean {
    return this.since !== undefined;
  }

  /** The pause before the next try: it grows with the outage, and is jittered. */
  private get retryMs(): number {
    const lastedMs = performance.now() - (this.since ?? Infinity);
    return Math.min(Math.max(lastedMs / 2, MIN_RETRY_MS), MAX_RETRY_MS) * (0.5 + Math.random() / 2);
  }

  /** @param stack For a failure that may be a bug. */
  report(error: unknown, stack?: string): void {
    if (this.active) return;
    this.since = performance.now();
    this.logger.error(`${this.subject} is unavailable: ${messageOf(error)}`, ...(stack ? [stack] : []));
  }

  end(): void {
    if (this.since === undefined) return;
    this.logger.log(`${this.subject} is back after ${((performance.now() - this.since) / 1000).toFixed(1)} s.`);
    this.since = undefined;
  }

  /** Waits before the next try. Rejects if `signal` aborts first. */
  pause(signal?: AbortSignal): Promise<void> {
    return sleep(this.retryMs, undefined, { signal });
  }
}
