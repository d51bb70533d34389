import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel, ConsumeMessage } from 'amqplib';
import type { Delivery } from '../broker.js';

/** The server's channel has this many acks on their way to a quorum queue at most, and keeps later ones back. */
const ACKS_IN_FLIGHT = 32;
/** Time for those to follow. Nothing in the protocol says when they have, and closing the channel drops them. */
const ACK_LINGER_MS = 250;
/** Bounds the wait on a queue that has messages and does not deliver them. */
const QUIET_TIMEOUT_MS = 500;
const CONSUMER_TAG = 'flexiq';

/** Consumes one quorum queue on one channel, and ends with that channel. */
export class ConsumerChannel {
  private unacknowledged = 0;
  private quiet = false;
  /** Present while the consumer is being cancelled. */
  private heldAcks?: ConsumeMessage[];
  private cancelled?: Promise<void>;
  private readonly burst = { acks: 0, endedAt: 0 };

  constructor(
    private readonly channel: Channel,
    private readonly queue: string,
    private readonly prefetch: number,
    private readonly onDelivery: (delivery: Delivery) => void,
  ) {
    // amqplib would close the channel on a delivery for a consumer that it has just seen cancelled.
    channel.removeAllListeners('delivery').on('delivery', (message) => this.deliver(message));
  }

  async start(priority?: number): Promise<void> {
    await this.channel.prefetch(this.prefetch);
    if (!this.cancelled) await this.channel.consume(this.queue, () => {}, { consumerTag: CONSUMER_TAG, priority });
  }

  /**
   * Whether the server seems to have dropped this consumer without a word, as it may when its queue is deleted and at
   * once declared again: nothing has come since the last call, and the queue has no consumer, or messages for this one.
   */
  async seemsForgotten(): Promise<boolean> {
    const quiet = this.quiet;
    this.quiet = true;
    if (!quiet || this.cancelled) return false;
    const { consumerCount, messageCount } = await this.channel.checkQueue(this.queue);
    const isOwed = messageCount > 0 && this.unacknowledged < this.prefetch;
    return this.quiet && !this.cancelled && (consumerCount === 0 || isOwed);
  }

  cancel(): Promise<void> {
    return (this.cancelled ??= this.cancelWhenQuiet());
  }

  async flushAcks(): Promise<void> {
    const { acks, endedAt } = this.burst;
    if (acks < ACKS_IN_FLIGHT || performance.now() - endedAt > ACK_LINGER_MS) return;
    await this.channel.checkQueue(this.queue);
    await sleep(ACK_LINGER_MS);
  }

  /**
   * The server requeues, as redelivered, whatever is on its way to a consumer that is cancelled. Nothing is on its way
   * once the window is full or the queue is empty, so acks are held back until one of those holds.
   * A message published to the empty queue during the cancel itself can still be caught; AMQP has no way around that.
   */
  private async cancelWhenQuiet(): Promise<void> {
    const held: ConsumeMessage[] = (this.heldAcks = []);
    const deadline = performance.now() + QUIET_TIMEOUT_MS;
    while (this.unacknowledged < this.prefetch && performance.now() < deadline) {
      if ((await this.channel.checkQueue(this.queue)).messageCount === 0) break;
    }
    await this.channel.cancel(CONSUMER_TAG);
    this.heldAcks = undefined;
    for (const message of held) this.sendAck(message);
  }

  private deliver({ content, fields }: ConsumeMessage): void {
    this.quiet = false;
    this.unacknowledged++;
    let acknowledged = false;
    // All that an ack needs: whoever keeps it does not keep the body too.
    const message = { fields } as ConsumeMessage;
    this.onDelivery({
      body: content,
      redelivered: fields.redelivered,
      ack: () => {
        if (acknowledged) return;
        acknowledged = true;
        if (this.heldAcks) this.heldAcks.push(message);
        else this.sendAck(message);
      },
    });
  }

  private sendAck(message: ConsumeMessage): void {
    this.unacknowledged--;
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
