import type { Consumer } from '../broker/broker.js';
import type { Pack } from './pack.js';

/** With every slot busy for this long, what waits here would be better off with another worker. */
const STALL_MS = 500;
/** A message for each slot, and one to follow it while the report on the first is made durable. */
const PREFETCH_FACTOR = 2;

export interface IntakeHost {
  /** Resolves when the slot is free again. */
  run(pack: Pack): Promise<void>;
  giveBack(pack: Pack): void;
}

/**
 * The slots of one queue. While jobs are quick it takes messages ahead, so that no slot waits for the network. Once
 * they prove slow it takes only as many as it has free slots, so that it holds nothing that another worker could run.
 */
export class Intake {
  consumer?: Consumer;
  private waiting: Pack[] = [];
  /** Sent to this worker alone, so there is no other to give them to. */
  private readonly addressed = new WeakSet<Pack>();
  private running = 0;
  private slow = false;
  private closed = false;
  private starting = false;
  private stall?: NodeJS.Timeout;

  constructor(
    private readonly slots: number,
    private readonly host: IntakeHost,
  ) {}

  get prefetch(): number {
    if (this.closed) return 0;
    return this.slow ? this.slots - this.running : PREFETCH_FACTOR * this.slots;
  }

  offer(pack: Pack, addressed: boolean): void {
    if (addressed) this.addressed.add(pack);
    this.waiting.push(pack);
    this.update();
  }

  giveBack(test: (pack: Pack) => boolean): void {
    const leaving = this.waiting.filter(test);
    this.waiting = this.waiting.filter((pack) => !test(pack));
    for (const pack of leaving) this.host.giveBack(pack);
  }

  /** Resolves once no more messages can come. */
  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.stall);
    this.giveBack(() => true);
    await this.consumer?.setPrefetch(0);
  }

  private update(): void {
    if (this.closed) return;
    void this.consumer?.setPrefetch(this.prefetch);
    if (this.running === this.slots) this.stall ??= setTimeout(() => this.onStall(), STALL_MS);
    else if (this.waiting.length > 0 && !this.starting) {
      // One start to a turn of the event loop, so that heartbeats and reports get out between handlers that block it.
      this.starting = true;
      setImmediate(() => void this.startNext());
    }
  }

  private async startNext(): Promise<void> {
    this.starting = false;
    const pack = this.waiting.shift();
    if (!pack) return;
    this.running++;
    this.update();
    await this.host.run(pack);
    this.running--;
    if (pack.elapsedMs < STALL_MS) this.slow = false;
    clearTimeout(this.stall);
    this.stall = undefined;
    this.update();
  }

  private onStall(): void {
    this.stall = undefined;
    this.slow = true;
    void this.consumer?.setPrefetch(0);
    this.giveBack((pack) => !this.addressed.has(pack));
  }
}
