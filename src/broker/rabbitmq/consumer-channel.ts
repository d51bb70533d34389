import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel, ConsumeMessage } from 'amqplib';
import type { Delivery } from '../broker.js';

/** The server's channel has this many acks on their way to a quorum queue at most, and keeps later ones back. */
const ACKS_IN_FLIGHT = 32;
/** Time for those to follow. Nothing in the protocol says when they have, and closing the channel drops them. */
const ACK_LINGER_MS = 250;
/** Bounds the wait on a queue that has messages and does not deliver them. */
const QUIET_TIMEOUT_MS = 500;

/** One consumer as the server knows it. */
interface Window {
  tag: string;
  prefetch: number;
  unacknowledged: number;
}

/** Consumes one quorum queue on one channel, and ends with that channel. Call its async methods one at a time. */
export class ConsumerChannel {
  /** Absent while paused. */
  private window?: Window;
  private windows = 0;
  private readonly heldAcks: ConsumeMessage[] = [];
  private readonly burst = { acks: 0, endedAt: 0 };

  constructor(
    private readonly channel: Channel,
    private readonly queue: string,
    private readonly wantedPrefetch: () => number,
    private readonly onDelivery: (delivery: Delivery) => void,
  ) {
    // amqplib would close the channel on a delivery for a consumer that it has just seen cancelled.
    channel.removeAllListeners('delivery').on('delivery', (message) => this.deliver(message));
  }

  /** A prefetch is fixed when its consumer starts, and quorum queues refuse the channel-wide kind that is not. */
  async applyPrefetch(): Promise<void> {
    if (this.window && this.outdated) {
      await this.untilQuiet(this.window);
      await this.channel.cancel(this.window.tag);
      this.window = undefined;
    }
    for (const message of this.heldAcks.splice(0)) this.sendAck(message);

    const prefetch = this.wantedPrefetch();
    if (this.window || prefetch === 0) return;
    await this.channel.prefetch(prefetch);
    this.window = { tag: `flexiq-${++this.windows}`, prefetch, unacknowledged: 0 };
    await this.channel.consume(this.queue, () => {}, { consumerTag: this.window.tag });
  }

  async flushAcks(): Promise<void> {
    const { acks, endedAt } = this.burst;
    if (acks < ACKS_IN_FLIGHT || performance.now() - endedAt > ACK_LINGER_MS) return;
    await this.channel.checkQueue(this.queue);
    await sleep(ACK_LINGER_MS);
  }

  private get outdated(): boolean {
    return this.window !== undefined && this.window.prefetch !== this.wantedPrefetch();
  }

  /**
   * The server requeues, as redelivered, whatever is on its way to a consumer that is cancelled. Nothing is on its way
   * once the window is full or the queue is empty, so acks are held back until one of those holds.
   * A message published to the empty queue during the cancel itself can still be caught; AMQP has no way around that.
   */
  private async untilQuiet(window: Window): Promise<void> {
    const deadline = performance.now() + QUIET_TIMEOUT_MS;
    while (window.unacknowledged < window.prefetch && performance.now() < deadline) {
      if ((await this.channel.checkQueue(this.queue)).messageCount === 0) return;
    }
  }

  private deliver(message: ConsumeMessage): void {
    if (message.fields.consumerTag === this.window?.tag) this.window.unacknowledged++;
    let acknowledged = false;
    this.onDelivery({
      body: message.content,
      redelivered: message.fields.redelivered,
      ack: () => {
        if (acknowledged) return;
        acknowledged = true;
        if (this.outdated) this.heldAcks.push(message);
        else this.sendAck(message);
      },
    });
  }

  private sendAck(message: ConsumeMessage): void {
    if (message.fields.consumerTag === this.window?.tag) this.window.unacknowledged--;
    const now = performance.now();
    this.burst.acks = now - this.burst.endedAt > ACK_LINGER_MS ? 1 : this.burst.acks + 1;
    this.burst.endedAt = now;
    try {
      this.channel.ack(message);
    } catch {
      // amqplib refuses to write to a channel that is closing or closed, and the message is back in its queue.
    }
  }
}
