import type { Channel, ChannelModel } from 'amqplib';
import type { Address, ConsumeOptions, Consumer } from '../broker.js';
import type { Connection } from './connection.js';
import { ConsumerChannel } from './consumer-channel.js';
import { KeptChannel } from './kept-channel.js';
import type { Topology } from './topology.js';

/** What a quorum queue grants at most. */
const MAX_PREFETCH = 2_000;

export class RabbitConsumer extends KeptChannel implements Consumer {
  private wanted: number;
  private consuming?: ConsumerChannel;
  private changes: Promise<void> = Promise.resolve();

  constructor(
    connection: Connection,
    private readonly topology: Topology,
    private readonly address: Address,
    private readonly options: ConsumeOptions,
  ) {
    super(connection, `The RabbitMQ queue "${topology.queueOf(address)}"`);
    this.wanted = options.prefetch;
  }

  setPrefetch(count: number): Promise<void> {
    this.wanted = count;
    // A change fails only with its channel, and the next channel starts from the wanted value.
    return this.applyInTurn().catch(() => {});
  }

  protected create(model: ChannelModel): Promise<Channel> {
    return model.createChannel();
  }

  protected async setUp(channel: Channel): Promise<void> {
    await this.topology.declareQueue(channel, this.address);
    await this.options.prepare?.();
    this.consuming = new ConsumerChannel(
      channel,
      this.topology.queueOf(this.address),
      () => (this.signal.aborted ? 0 : Math.min(Math.ceil(this.wanted), MAX_PREFETCH)),
      (delivery) => {
        if (!this.signal.aborted) this.options.onDelivery(delivery);
      },
    );
    await this.applyInTurn();
  }

  protected override async flush(): Promise<void> {
    await this.applyInTurn();
    await this.consuming?.flushAcks();
  }

  private applyInTurn(): Promise<void> {
    const change = this.changes.then(() => this.consuming?.applyPrefetch());
    this.changes = change.catch(() => {});
    return change;
  }
}
