import { hasCode } from './errors.js';
import { Outage } from './outage.js';

export interface LoopOptions {
  /** What it does, as the start of a sentence for the log. */
  name: string;
  /** One round of work. It may return how long to wait before the next, in place of `intervalMs`. */
  run(): Promise<number | void>;
  /** `Infinity` for work that runs only when woken. */
  intervalMs: number;
}

const JITTER = 0.1;
const RETRY_MS = 500;

/** Background work, one round at a time. `start` and `stop` are safe to repeat. */
export class Loop {
  private started = false;
  private timer?: NodeJS.Timeout;
  private round?: Promise<void>;
  /** When the next round is due, on the monotonic clock. */
  private dueAt = Infinity;
  private readonly outage: Outage;

  constructor(private readonly options: LoopOptions) {
    this.outage = new Outage(options.name);
  }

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
    if (this.dueAt === Infinity) return;
    const delayMs = Math.max(0, Math.ceil(this.dueAt - performance.now()));
    this.timer = setTimeout(() => void (this.round = this.runRound()), delayMs);
  }

  private async runRound(): Promise<void> {
    // Replicas that boot together must not stay in step.
    let waitMs = this.options.intervalMs * (1 - JITTER * Math.random());
    this.dueAt = Infinity;
    try {
      waitMs = (await this.options.run()) ?? waitMs;
      this.outage.end();
      this.dueAt = Math.min(this.dueAt, performance.now() + waitMs);
    } catch (error) {
      // The servers log their own outages.
      if (!hasCode(error, 'DATABASE_UNAVAILABLE') && !hasCode(error, 'BROKER_UNAVAILABLE'))
        this.outage.report(error, (error as Error).stack);
      this.dueAt = performance.now() + Math.min(waitMs, RETRY_MS);
    }
    this.round = undefined;
    if (this.started) this.schedule();
    else this.dueAt = Infinity;
  }
}
