import type { Channel, ChannelModel } from 'amqplib';
import type { Address, ConsumeOptions, Consumer } from '../broker.js';
import type { Connection } from './connection.js';
import { ConsumerChannel } from './consumer-channel.js';
import { KeptChannel } from './kept-channel.js';
import type { Topology } from './topology.js';

export class RabbitConsumer extends KeptChannel implements Consumer {
  private consuming?: ConsumerChannel;
  private stopped = false;

  constructor(
    connection: Connection,
    private readonly topology: Topology,
    private readonly address: Address,
    private readonly options: ConsumeOptions,
  ) {
    super(connection, `The RabbitMQ queue "${topology.queueOf(address)}"`);
  }

  async stopDeliveries(): Promise<void> {
    this.stopped = true;
    // It fails only with its channel, which stops deliveries just as well.
    await this.consuming?.cancel().catch(() => {});
  }

  protected create(model: ChannelModel): Promise<Channel> {
    return model.createChannel();
  }

  protected async setUp(channel: Channel): Promise<void> {
    await this.topology.declareQueue(channel, this.address);
    await this.options.prepare?.();
    if (this.stopped || this.signal.aborted) return;
    const queue = this.topology.queueOf(this.address);
    this.consuming = new ConsumerChannel(channel, queue, this.options.prefetch, (delivery) => {
      if (!this.signal.aborted) this.options.onDelivery(delivery);
    });
    await this.consuming.start(this.options.priority);
  }

  protected override async flush(): Promise<void> {
    await this.stopDeliveries();
    await this.consuming?.flushAcks();
  }
}
