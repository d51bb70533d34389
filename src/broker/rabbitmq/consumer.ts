import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel, ChannelModel } from 'amqplib';
import type { Address, ConsumeOptions, Consumer } from '../broker.js';
import { answerTo } from './answer.js';
import type { Connection } from './connection.js';
import { ConsumerChannel } from './consumer-channel.js';
import { KeptChannel } from './kept-channel.js';
import type { Topology } from './topology.js';

const WATCH_MS = 3_000;
/** One look can fall between a message's arrival and its delivery. */
const DOUBTS = 2;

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
    await answerTo('consuming it', this.consuming.start(this.options.priority));
    this.watch(channel, this.consuming).catch((reason: unknown) => this.abandon(channel, reason));
  }

  /** The poll behind the server's notice of a cancelled consumer. It rejects once the channel is of no more use. */
  private async watch(channel: Channel, consuming: ConsumerChannel): Promise<never> {
    const closed = new AbortController();
    channel.once('close', () => closed.abort());
    for (let doubts = 0; doubts < DOUBTS;) {
      await sleep(WATCH_MS, undefined, { signal: closed.signal, ref: false });
      doubts = (await answerTo('checking it', consuming.seemsForgotten())) ? doubts + 1 : 0;
    }
    throw new Error('the server has forgotten its consumer');
  }

  protected override async flush(): Promise<void> {
    await this.stopDeliveries();
    await this.consuming?.flushAcks();
  }
}
