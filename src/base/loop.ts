import type { Outage } from './outage.js';

export interface LoopOptions {
  /** One round of work. It may return how long to wait before the next, in place of `intervalMs`. */
  run(): Promise<number | void>;
  intervalMs: number;
  /** Told of each round that fails, and of each that succeeds. */
  outage: Outage;
}

const JITTER = 0.1;

/** Background work, one round at a time. `start` and `stop` are safe to repeat. */
export class Loop {
  private started = false;
  private timer?: NodeJS.Timeout;
  private round?: Promise<void>;
  /** When the next round is due, on the monotonic clock. */
  private dueAt = Infinity;

  constructor(private readonly options: LoopOptions) {}

  start(): void {
    if (this.started) return;
    this.started = true;
    this.wake();
  }

  /** Resolves once the round in progress has ended. */
  async stop(): Promise<void> {
    this.started = false;
    this.dueAt = Infinity;
    clearTimeout(this.timer);
    await this.round;
  }

  /** Brings the next round forward, to at most `delayMs` from now. */
  wake(delayMs = 0): void {
    const dueAt = performance.now() + delayMs;
    if (!this.started || dueAt >= this.dueAt) return;
    this.dueAt = dueAt;
    if (!this.round) this.schedule();
  }

  private schedule(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => (this.round = this.runRound()), Math.max(0, this.dueAt - performance.now()));
  }

  private async runRound(): Promise<void> {
    const { outage, intervalMs } = this.options;
    // Replicas that boot together must not stay in step.
    let waitMs = intervalMs * (1 - JITTER * Math.random());
    this.dueAt = Infinity;
    try {
      waitMs = (await this.options.run()) ?? waitMs;
      outage.end();
      this.dueAt = Math.min(this.dueAt, performance.now() + waitMs);
    } catch (error) {
      outage.report(error);
      this.dueAt = performance.now() + Math.min(waitMs, outage.retryMs);
    }
    this.round = undefined;
    if (this.started) this.schedule();
    else this.dueAt = Infinity;
  }
}
