import { type Delivery, MAX_PREFETCH } from '../broker/broker.js';
import type { Pack, Receipt } from './pack.js';

/** With every slot busy for this long, what waits here would be better off with another worker. */
const STALL_MS = 500;
/** Packs share a message because they should be quick. One that takes this long puts the others in doubt. */
const NOT_QUICK_MS = 50;
/** At least a pack for each slot, and one to follow it while the report on the first is made durable. */
const PREFETCH_FACTOR = 2;
/** Well within the broker's acknowledgement timeout. */
const WITHHOLD_MS = 60_000;
/** Handlers can block the event loop, so after this long heartbeats and reports get a turn of it. */
const TURN_MS = 2;

type Ack = Delivery['ack'];

export interface IntakeHost {
  /** What the next start must wait for, if anything. */
  beforeStart(): Promise<void> | undefined;
  /** Resolves when the slot is free again. */
  run(pack: Pack): Promise<void>;
  giveBack(pack: Pack): void;
}

/**
 * The slots of one queue. While jobs are quick it takes messages ahead, so that no slot waits for the network. Once
 * they prove slow it takes only as many as it has free slots, so that it holds nothing that another worker could run.
 *
 * It slows the broker by withholding the acknowledgements of messages that it has reported on, which are harmless if
 * they come again. Pausing the consumer instead would make RabbitMQ redeliver what was on its way.
 */
export class Intake {
  readonly prefetch: number;
  private waiting: Pack[] = [];
  private running = 0;
  private readonly unacknowledged = new Set<Ack>();
  private readonly withheld = new Set<Ack>();
  private slow = false;
  private closed = false;
  private starting = false;
  private stall?: NodeJS.Timeout;
  private release?: NodeJS.Timeout;

  constructor(
    private readonly slots: number,
    private readonly host: IntakeHost,
  ) {
    this.prefetch = Math.min(PREFETCH_FACTOR * slots, MAX_PREFETCH);
  }

  /** One for each pack of a message, which is acknowledged once none of them needs it. */
  receiptsFor(ack: Ack, packs: number): Receipt[] {
    this.unacknowledged.add(ack);
    const open = new Set<Receipt>();
    let anyLeased = false;
    const close = (receipt: Receipt, leased: boolean) => {
      anyLeased ||= leased;
      if (!open.delete(receipt) || open.size > 0) return;
      // If the message came again, a job that is still running would look as if it had lost its worker.
      if (anyLeased) this.acknowledge(ack);
      else this.withhold(ack);
    };
    while (open.size < packs) {
      const receipt: Receipt = {
        shared: packs > 1,
        leased: () => close(receipt, true),
        reported: () => close(receipt, false),
      };
      open.add(receipt);
    }
    return [...open];
  }

  offer(pack: Pack): void {
    // One that was sent to this worker directly has no other to go to.
    if (this.closed || (this.slow && this.freeSlots <= 0 && pack.receipt)) return this.host.giveBack(pack);
    this.waiting.push(pack);
    this.proceed();
  }

  giveBack(test: (pack: Pack) => boolean): void {
    const leaving = this.waiting.filter(test);
    this.waiting = this.waiting.filter((pack) => !test(pack));
    for (const pack of leaving) this.host.giveBack(pack);
  }

  close(): void {
    this.closed = true;
    this.slow = false;
    clearTimeout(this.stall);
    this.giveBack(() => true);
    this.invite();
  }

  private get freeSlots(): number {
    return this.slots - this.running - this.waiting.length;
  }

  private withhold(ack: Ack): void {
    this.withheld.add(ack);
    this.invite();
  }

  private invite(all = !this.slow): void {
    for (const ack of this.withheld) {
      if (all || this.prefetch - this.unacknowledged.size < this.freeSlots) this.acknowledge(ack);
    }
    if (this.withheld.size > 0) {
      this.release ??= setTimeout(() => this.invite(true), WITHHOLD_MS);
    } else {
      clearTimeout(this.release);
      this.release = undefined;
    }
  }

  private acknowledge(ack: Ack): void {
    this.unacknowledged.delete(ack);
    this.withheld.delete(ack);
    ack();
  }

  private proceed(): void {
    if (this.closed) return;
    if (this.running === this.slots) this.stall ??= setTimeout(() => this.onStall(), STALL_MS);
    else if (this.waiting.length > 0 && !this.starting) {
      this.starting = true;
      setImmediate(() => void this.takeTurn());
    }
  }

  /**
   * Packs that end at once follow each other, so that their reports share a batch. One that does not has set up the
   * next turn as it started, and this turn ends with it.
   */
  private async takeTurn(): Promise<void> {
    await this.host.beforeStart();
    this.starting = false;
    const endsAt = performance.now() + TURN_MS;
    while (this.waiting.length > 0 && this.running < this.slots) {
      await this.runInSlot(this.waiting.shift()!);
      if (performance.now() > endsAt) return;
    }
  }

  private async runInSlot(pack: Pack): Promise<void> {
    this.running++;
    this.proceed();
    await this.host.run(pack);
    this.running--;
    // Handlers that block the event loop never fill the slots, so no stall would let other workers have these.
    if (pack.elapsedMs > NOT_QUICK_MS) this.giveBack(({ receipt }) => receipt?.shared === true);
    if (pack.elapsedMs < STALL_MS || this.running === 0) this.slow = false;
    clearTimeout(this.stall);
    this.stall = undefined;
    this.invite();
    this.proceed();
  }

  private onStall(): void {
    this.slow = true;
    this.giveBack((pack) => pack.receipt !== undefined);
  }
}
