import type { Channel, ChannelModel, ConfirmChannel } from 'amqplib';
import { Outage } from '../../base/outage.js';
import { Availability, brokerUnavailable } from '../availability.js';
import type { Address, Topic } from '../broker.js';
import type { Cluster } from './cluster.js';
import { Connection } from './connection.js';
import { KeptChannel } from './kept-channel.js';
import type { Topology } from './topology.js';

const ANSWER_MS = 30_000;
const CHECK_MS = 2_000;
/** An outside queue may refuse events just because it is full, which must not keep costing jobs their channel. */
const EVENT_NACK_PATIENCE_MS = 30_000;

/** Ends a request: with no error if it succeeded. */
type Settle<T> = (error: unknown, value?: T) => void;

/** Publishes with confirms, on a connection of its own: an alarm blocks all of a connection that publishes. */
export class Publisher extends KeptChannel<ConfirmChannel> {
  readonly availability = new Availability();
  private readonly alarm = new Outage('Publishing to RabbitMQ');
  private blocked?: ChannelModel;
  /** The queues declared for the current channel: `true`, or the declaration under way. */
  private declared = new Map<Address, true | Promise<void>>();
  /** Ids of messages that reached no queue. A return comes before the confirm, which looks like any other. */
  private readonly returned = new Set<unknown>();
  /** For each request that has no answer yet, how to reject it, and what it was for. */
  private readonly pending = new Map<(error: Error) => void, { subject: string; since: number }>();
  private watchdog?: NodeJS.Timeout;
  private sequence = 0;
  private openedAt = 0;

  constructor(
    cluster: Cluster,
    name: string,
    private readonly topology: Topology,
  ) {
    super(new Connection(cluster, name, (reason) => this.onAlarm(reason)), 'The RabbitMQ publishing channel');
  }

  send(address: Address, body: Buffer): Promise<void> {
    return this.request(this.topology.queueOf(address), (channel, settle) =>
      this.route(channel, address, body, settle, true),
    );
  }

  broadcast(topic: Topic, body: Buffer): Promise<void> {
    return this.request(this.topology.control, (channel, settle) => {
      // A nack means that one listener's queue went away under the message. The others have it.
      channel.publish(this.topology.control, topic, body, {}, (error) => settle(isNack(error) ? null : error));
    });
  }

  emit(pattern: string, body: Buffer): Promise<void> {
    const options = { persistent: true, contentType: 'application/json' };
    return this.request(this.topology.events, (channel, settle) => {
      channel.publish(this.topology.events, pattern, body, options, (error) => {
        if (isNack(error) && performance.now() - this.openedAt > EVENT_NACK_PATIENCE_MS) this.abandon(channel, error);
        settle(error);
      });
    });
  }

  countWaiting(address: Address): Promise<number> {
    return this.request(this.topology.queueOf(address), (_, settle) => {
      this.aside((channel) => this.topology.declareQueue(channel, address)).then((n) => settle(null, n), settle);
    });
  }

  override async close(): Promise<void> {
    await super.close();
    await this.connection.close();
    this.rejectPending('it was closed');
  }

  protected create(model: ChannelModel): Promise<ConfirmChannel> {
    return model.createConfirmChannel();
  }

  protected async setUp(channel: ConfirmChannel): Promise<void> {
    this.declared = new Map();
    this.openedAt = performance.now();
    channel.on('return', ({ properties }) => this.returned.add(properties.messageId));
    await this.topology.declareExchanges(channel);
  }

  protected override onChange(): void {
    clearInterval(this.watchdog);
    if (this.live) this.watchdog = setInterval(() => this.checkAnswers(), CHECK_MS);
    this.availability.set(this.live && this.blocked !== this.connection.model);
  }

  protected override async flush(channel: ConfirmChannel): Promise<void> {
    await channel.waitForConfirms();
  }

  private onAlarm(reason?: string): void {
    this.blocked = reason === undefined ? undefined : this.connection.model;
    if (reason === undefined) this.alarm.end();
    else {
      this.alarm.report(`the server is ${reason}`);
      // An alarm can last for hours, and no confirm comes before its end.
      this.rejectPending(`the server is ${reason}`);
    }
    this.onChange();
  }

  /** A queue can be up and never confirm. That blocks the whole channel, even its closing, and heartbeats go on. */
  private checkAnswers(): void {
    const [oldest] = this.pending.values();
    if (!oldest || performance.now() - oldest.since < ANSWER_MS) return;
    const reason = `"${oldest.subject}" has not answered for ${ANSWER_MS / 1000} s`;
    this.rejectPending(reason);
    this.connection.drop(reason);
  }

  private rejectPending(reason: string): void {
    for (const reject of this.pending.keys()) reject(brokerUnavailable(reason));
    this.pending.clear();
  }

  private request<T>(subject: string, start: (channel: ConfirmChannel, settle: Settle<T>) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      if (!this.channel) throw brokerUnavailable('it is not connected');
      if (!this.availability.value) throw brokerUnavailable('an alarm blocks publishing');
      const settle: Settle<T> = (error, value) => {
        this.pending.delete(reject);
        if (error) reject(brokerUnavailable(error));
        else resolve(value as T);
      };
      this.pending.set(reject, { subject, since: performance.now() });
      try {
        start(this.channel, settle);
      } catch (error) {
        settle(error);
      }
    });
  }

  private route(channel: ConfirmChannel, address: Address, body: Buffer, settle: Settle<void>, retry: boolean): void {
    const declaration = this.declared.get(address) ?? this.declare(address);
    if (declaration !== true) {
      declaration.then(() => this.route(channel, address, body, settle, retry)).catch(settle);
      return;
    }
    const messageId = String(this.sequence++);
    channel.publish(this.topology.jobs, address, body, { persistent: true, mandatory: true, messageId }, (error) => {
      const returned = this.returned.size > 0 && this.returned.delete(messageId);
      // A channel that publishes while a quorum queue elects a leader can keep the dead one, and be refused for good.
      if (isNack(error)) this.abandon(channel, error);
      if (error || !returned) return settle(error);
      if (this.declared.get(address) === true) this.declared.delete(address);
      if (retry) this.route(channel, address, body, settle, false);
      else settle(`the queue "${this.topology.queueOf(address)}" was deleted`);
    });
  }

  private declare(address: Address): Promise<void> {
    const { declared, topology } = this;
    const declaration = this.aside(async (channel) => {
      await topology.declareQueue(channel, address);
      await topology.bindQueue(channel, address);
    }).then(
      () => void declared.set(address, true),
      (error: unknown) => {
        declared.delete(address);
        throw error;
      },
    );
    declared.set(address, declaration);
    return declaration;
  }

  /** Works on a channel of its own, so that one queue that is slow or refused holds up no publish to the others. */
  private async aside<T>(work: (channel: Channel) => Promise<T>): Promise<T> {
    const channel = await this.connection.model?.createChannel();
    if (!channel) throw new Error('it is not connected');
    // The operation that caused the error rejects with it too.
    channel.on('error', () => {});
    try {
      return await work(channel);
    } finally {
      channel.close().catch(() => {});
    }
  }
}

function isNack(error: Error | null): boolean {
  return error?.message === 'message nacked';
}
