import { randomInt } from 'node:crypto';
import { v7 as uuid } from 'uuid';
import { Loop } from '../base/loop.js';
import { succeedsWithin } from '../base/within.js';
import type { Broker } from '../broker/broker.js';
import { reportMessages } from '../broker/messages.js';
import { pulseMs, type WorkerProfile } from '../workflow/profile.js';
import type { Pack } from './pack.js';

/** How soon a start or some progress is passed on. Jobs that are over by then are only ever heard of as outcomes. */
const NEWS_MS = 200;

/** A worker's heartbeats: what it offers, and which packs it holds. They renew its lease on those. */
export class Pulse {
  readonly workerId = uuid();
  /** From when a pack arrives until the report on it is durable. */
  readonly held = new Map<number, Pack>();
  private readonly reached = new Map<string, number>();
  private profile?: WorkerProfile;
  private revision = 0;
  private sequence = 0;
  private beatenAt = performance.now();
  private readonly loop: Loop;

  constructor(
    private readonly broker: Broker,
    private readonly leaseMs: number,
  ) {
    const run = async () => {
      await this.beat();
      return this.held.size > 0 ? pulseMs(leaseMs) : undefined;
    };
    this.loop = new Loop({ name: 'The heartbeat', intervalMs: leaseMs / 5, run });
  }

  offer(profile: WorkerProfile): void {
    this.profile = profile;
    this.revision = randomInt(2 ** 40);
    this.loop.start();
    this.loop.wake();
  }

  hold(pack: Pack): void {
    const { id, queue, sentAt } = pack.order;
    this.held.set(id, pack);
    if (pack.receipt && sentAt > (this.reached.get(queue) ?? 0)) this.reached.set(queue, sentAt);
    this.soon();
  }

  soon(withinMs = Infinity): void {
    this.loop.wake(Math.min(withinMs, NEWS_MS, pulseMs(this.leaseMs)));
  }

  /**
   * A heartbeat takes several turns of the event loop. With a handler blocking each of them, it would be late though
   * no handler outlasts the lease. So if one is overdue, this gives something to wait for before the next job starts.
   */
  overdue(): Promise<void> | undefined {
    if (performance.now() - this.beatenAt < this.leaseMs / 4) return undefined;
    return succeedsWithin(pulseMs(this.leaseMs), this.beat()).then(() => void (this.beatenAt = performance.now()));
  }

  /** Resolves once the heartbeat is durable. */
  async beat(): Promise<void> {
    const { workerId: id, revision, leaseMs, profile } = this;
    if (!profile) return;
    const begunAt = performance.now();
    const running = [...this.held.values()].filter(({ attempt }) => attempt);
    // The lease covers these from here on, so neither the broker's acknowledgement timeout nor its restart touches them.
    const leased = running.filter(({ elapsedMs }) => elapsedMs >= NEWS_MS / 2);
    const heartbeat = {
      id,
      sequence: ++this.sequence,
      revision,
      leaseMs,
      profile,
      held: [...this.held.keys()],
      reached: [...this.reached],
      running: running.map(({ order, attempt, lastStartAgoMs }) => {
        return { id: order.id, index: attempt!.index, progress: attempt!.progress, lastStartAgoMs };
      }),
    };
    await this.broker.send('reports', reportMessages.write({ heartbeat }));
    this.beatenAt = Math.max(this.beatenAt, begunAt);
    for (const pack of leased) if (pack.attempt) pack.receipt?.leased();
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }
}
