import { hostname } from 'node:os';
import type { SocketOptions } from 'amqplib';
import type { Address, Broker, ConsumeOptions, Consumer, ListenOptions, Subscription, Topic } from '../broker.js';
import { Cluster } from './cluster.js';
import { Connection } from './connection.js';
import { RabbitConsumer } from './consumer.js';
import type { KeptChannel } from './kept-channel.js';
import { RabbitListener } from './listener.js';
import { Publisher } from './publisher.js';
import { Topology } from './topology.js';

export interface RabbitBrokerOptions {
  /** The nodes of one cluster. */
  urls: string[];
  socketOptions?: SocketOptions;
  namespace: string;
}

export class RabbitBroker implements Broker {
  private readonly topology: Topology;
  private readonly publisher: Publisher;
  private readonly consuming: Connection;
  private readonly subscriptions = new Set<Subscription>();
  private started = false;
  private closing?: Promise<void>;

  constructor({ urls, socketOptions, namespace }: RabbitBrokerOptions) {
    const cluster = new Cluster(urls, socketOptions);
    const owner = `${namespace} ${hostname()}:${process.pid}`;
    this.topology = new Topology(namespace);
    this.publisher = new Publisher(cluster, `${owner} publishing`, this.topology);
    this.consuming = new Connection(cluster, `${owner} consuming`);
  }

  get available(): boolean {
    return this.publisher.availability.value;
  }

  connect(): Promise<void> {
    if (!this.started) void this.publisher.keep();
    this.started = true;
    return this.publisher.ready;
  }

  onAvailability(listener: (available: boolean) => void): () => void {
    return this.publisher.availability.watch(listener);
  }

  send(address: Address, body: Buffer): Promise<void> {
    return this.publisher.send(address, body);
  }

  consume(address: Address, options: ConsumeOptions): Consumer {
    return this.subscribe(new RabbitConsumer(this.consuming, this.topology, address, options));
  }

  countWaiting(address: Address): Promise<number> {
    return this.publisher.countWaiting(address);
  }

  broadcast(topic: Topic, body: Buffer): Promise<void> {
    return this.publisher.broadcast(topic, body);
  }

  listen(topics: Topic[], options: ListenOptions): Subscription {
    return this.subscribe(new RabbitListener(this.consuming, this.topology, topics, options));
  }

  emit(pattern: string, body: Buffer): Promise<void> {
    return this.publisher.emit(pattern, body);
  }

  close(): Promise<void> {
    return (this.closing ??= Promise.all([this.publisher.close(), this.stopConsuming()]).then(() => {}));
  }

  private async stopConsuming(): Promise<void> {
    // Channels first: a connection's close overtakes whatever its channels have yet to write.
    await Promise.all([...this.subscriptions].map((subscription) => subscription.close()));
    await this.consuming.close();
  }

  private subscribe<T extends KeptChannel>(subscription: T): T {
    if (this.closing) void subscription.close();
    this.subscriptions.add(subscription);
    void subscription.keep().then(() => this.subscriptions.delete(subscription));
    return subscription;
  }
}
