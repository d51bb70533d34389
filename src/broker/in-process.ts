import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Outage } from '../base/outage.js';
import { Availability, brokerUnavailable } from './availability.js';
import type { Address, Broker, ConsumeOptions, Consumer, ListenOptions, Subscription, Topic } from './broker.js';
import { InProcessQueue, type Receiver } from './in-process-queue.js';

/** The embedded engine's broker. It keeps nothing across a restart: the lost-job rule makes up for that. */
export class InProcessBroker implements Broker {
  private readonly availability = new Availability();
  private readonly queues = new Map<Address, InProcessQueue>();
  private readonly listeners = new Set<{ topics: Topic[]; options: ListenOptions }>();
  private readonly subscriptions = new Set<Subscription>();
  private readonly unconfirmed = new Set<(error: Error) => void>();
  private closed = false;

  get available(): boolean {
    return this.availability.value;
  }

  async connect(): Promise<void> {
    this.availability.set(!this.closed);
  }

  onAvailability(listener: (available: boolean) => void): () => void {
    return this.availability.watch(listener);
  }

  /** A report is durable only once the tracker has committed it, so its acknowledgement stands in for the confirm. */
  async send(address: Address, body: Buffer): Promise<void> {
    this.assertAvailable();
    if (address !== 'reports') return this.queue(address).push(body);
    await new Promise<void>((resolve, reject) => {
      this.unconfirmed.add(reject);
      this.queue(address).push(body, () => {
        this.unconfirmed.delete(reject);
        resolve();
      });
    });
  }

  consume(address: Address, options: ConsumeOptions): Consumer {
    const queue = this.queue(address);
    const receiver: Receiver = {
      prefetch: options.prefetch,
      unacknowledged: new Set(),
      onDelivery: (delivery) => options.onDelivery(delivery),
    };
    const subscription = this.subscribe(`The queue "${address}"`, {
      prepare: () => options.prepare?.(),
      begin: () => queue.attach(receiver),
      end: () => queue.detach(receiver),
    });
    return Object.assign(subscription, {
      async stopDeliveries() {
        receiver.prefetch = 0;
      },
    });
  }

  async countWaiting(address: Address): Promise<number> {
    this.assertAvailable();
    return this.queue(address).waiting;
  }

  async broadcast(topic: Topic, body: Buffer): Promise<void> {
    this.assertAvailable();
    const audience = [...this.listeners].filter(({ topics }) => topics.includes(topic));
    await nextTurn();
    for (const listener of audience) if (this.listeners.has(listener)) listener.options.onMessage(body);
  }

  listen(topics: Topic[], options: ListenOptions): Subscription {
    const listener = { topics, options };
    return this.subscribe('Listening for broadcasts', {
      begin: () => {
        this.listeners.add(listener);
        options.onListening?.();
      },
      end: () => this.listeners.delete(listener),
    });
  }

  /** No program outside can listen to this broker. */
  async emit(): Promise<void> {
    this.assertAvailable();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.availability.set(false);
    for (const reject of this.unconfirmed) reject(brokerUnavailable('it was closed'));
    this.unconfirmed.clear();
    await Promise.all([...this.subscriptions].map((subscription) => subscription.close()));
  }

  private subscribe(subject: string, steps: { prepare?(): unknown; begin(): void; end(): void }): Subscription {
    const closing = new AbortController();
    const outage = new Outage(subject);
    const attempt = async (): Promise<void> => {
      try {
        await steps.prepare?.();
        if (this.closed || closing.signal.aborted) return;
        subscription.live = true;
        steps.begin();
        outage.end();
      } catch (error) {
        if (closing.signal.aborted) return;
        outage.report(error);
        outage.pause(closing.signal).then(attempt, () => {});
      }
    };
    const subscription = {
      live: false,
      ready: Promise.race([Promise.resolve().then(attempt), once(closing.signal, 'abort')]).then(() => {}),
      close: async () => {
        closing.abort();
        subscription.live = false;
        this.subscriptions.delete(subscription);
        steps.end();
      },
    };
    this.subscriptions.add(subscription);
    return subscription;
  }

  private queue(address: Address): InProcessQueue {
    let queue = this.queues.get(address);
    if (!queue) this.queues.set(address, (queue = new InProcessQueue()));
    return queue;
  }

  private assertAvailable(): void {
    if (!this.available) throw brokerUnavailable('it is not open');
  }
}
