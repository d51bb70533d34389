import type { Channel, ChannelModel, ConsumeMessage } from 'amqplib';
import type { Address, ConsumeOptions, Consumer } from '../broker.js';
import type { Connection } from './connection.js';
import { KeptChannel } from './kept-channel.js';
import type { Topology } from './topology.js';

/** What a quorum queue grants at most. */
const MAX_PREFETCH = 2_000;

export class RabbitConsumer extends KeptChannel implements Consumer {
  private readonly queue: string;
  private wanted: number;
  /** The server's consumer on the current channel; absent while paused. */
  private applied?: { tag: string; prefetch: number };
  private changes: Promise<void> = Promise.resolve();

  constructor(
    connection: Connection,
    private readonly topology: Topology,
    private readonly address: Address,
    private readonly options: ConsumeOptions,
  ) {
    super(connection, `The RabbitMQ queue "${topology.queueOf(address)}"`);
    this.queue = topology.queueOf(address);
    this.wanted = options.prefetch;
  }

  setPrefetch(count: number): Promise<void> {
    this.wanted = count;
    return this.applyInTurn(this.channel);
  }

  protected create(model: ChannelModel): Promise<Channel> {
    return model.createChannel();
  }

  protected async setUp(channel: Channel): Promise<void> {
    await this.topology.declareQueue(channel, this.address);
    await this.options.prepare?.();
    this.applied = undefined;
    // amqplib would close the channel on a delivery for a consumer that it has just seen cancelled.
    channel.removeAllListeners('delivery').on('delivery', (message) => this.deliver(channel, message));
    await this.apply(channel);
  }

  /** Takes up a value that was set while the channel was being set up. */
  protected override onChange(): void {
    void this.applyInTurn(this.channel);
  }

  /** The server's channel passes acks to a quorum queue in the background, and drops those it holds when it closes. */
  protected override async flush(channel: Channel): Promise<void> {
    await this.applyInTurn(channel);
    await channel.checkQueue(this.queue);
  }

  private applyInTurn(channel: Channel | undefined): Promise<void> {
    if (!channel) return this.changes;
    // A change fails only with its channel, and the next channel starts from the wanted value.
    return (this.changes = this.changes.then(() => this.apply(channel)).catch(() => {}));
  }

  /** A prefetch is fixed when its consumer starts, and quorum queues refuse the channel-wide kind that is not. */
  private async apply(channel: Channel): Promise<void> {
    if (this.applied && this.applied.prefetch !== this.target) {
      await channel.cancel(this.applied.tag);
      this.applied = undefined;
    }
    const prefetch = this.target;
    if (this.applied || prefetch === 0) return;
    await channel.prefetch(prefetch);
    const { consumerTag } = await channel.consume(this.queue, () => {});
    this.applied = { tag: consumerTag, prefetch };
  }

  private get target(): number {
    return this.signal.aborted ? 0 : Math.min(Math.ceil(this.wanted), MAX_PREFETCH);
  }

  private deliver(channel: Channel, message: ConsumeMessage): void {
    if (this.signal.aborted) return;
    let acknowledged = false;
    this.options.onDelivery({
      body: message.content,
      redelivered: message.fields.redelivered,
      ack() {
        if (acknowledged) return;
        acknowledged = true;
        try {
          channel.ack(message);
        } catch {
          // amqplib refuses to write to a channel that is closing or closed, and the message is back in its queue.
        }
      },
    });
  }
}
