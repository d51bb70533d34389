import type { Channel, ChannelModel } from 'amqplib';
import type { ListenOptions, Topic } from '../broker.js';
import type { Connection } from './connection.js';
import { KeptChannel } from './kept-channel.js';
import type { Topology } from './topology.js';

/** Deleting an exchange removes its bindings and tells nobody, so they are renewed. */
const REBIND_MS = 10_000;

export class RabbitListener extends KeptChannel {
  private queue = '';
  private rebinding?: NodeJS.Timeout;

  constructor(
    connection: Connection,
    private readonly topology: Topology,
    private readonly topics: Topic[],
    private readonly options: ListenOptions,
  ) {
    super(connection, `The RabbitMQ exchange "${topology.control}"`);
  }

  protected create(model: ChannelModel): Promise<Channel> {
    return model.createChannel();
  }

  protected async setUp(channel: Channel): Promise<void> {
    this.queue = await this.topology.declareListenerQueue(channel);
    // Consuming comes first because only a queue that has had a consumer is deleted with it.
    await channel.consume(
      this.queue,
      (message) => {
        if (message && !this.signal.aborted) this.options.onMessage(message.content);
      },
      { noAck: true },
    );
    await this.bind(channel);
  }

  protected override onChange(): void {
    const { channel } = this;
    clearInterval(this.rebinding);
    if (!channel) return;
    // A failure closes the channel, which is then replaced.
    this.rebinding = setInterval(() => void this.bind(channel).catch(() => {}), REBIND_MS);
    this.options.onListening?.();
  }

  private bind(channel: Channel): Promise<void> {
    return this.topology.bindListenerQueue(channel, this.queue, this.topics);
  }
}
