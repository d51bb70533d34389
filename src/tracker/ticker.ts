import { succeedsWithin } from '../base/within.js';
import type { Broker } from '../broker/broker.js';
import { reportMessages } from '../broker/messages.js';

const COUNT_MS = 1_000;

/** Sends the ticks that move the lease clock. One that cannot be sent is simply not counted. */
export class Ticker {
  /** One tick, and one count of each queue, at a time: none pile up behind a broker that does not answer. */
  private ticking = false;
  private readonly counting = new Set<string>();

  constructor(private readonly broker: Broker) {}

  async tick(at: number, queuesInFlight: string[]): Promise<void> {
    if (this.ticking) return;
    this.ticking = true;
    const emptyQueues: string[] = [];
    // A queue that is refused or has lost its quorum must not stop the clock for all the others.
    const counts = queuesInFlight.map(async (queue) => (await this.isEmpty(queue)) && emptyQueues.push(queue));
    await succeedsWithin(COUNT_MS, Promise.all(counts));
    await this.broker.send('reports', reportMessages.write({ tick: { at, emptyQueues } })).catch(() => {});
    this.ticking = false;
  }

  private async isEmpty(queue: string): Promise<boolean> {
    if (this.counting.has(queue)) return false;
    this.counting.add(queue);
    const waiting = await this.broker.countWaiting(`jobs.${queue}`).catch(() => undefined);
    this.counting.delete(queue);
    return waiting === 0;
  }
}
