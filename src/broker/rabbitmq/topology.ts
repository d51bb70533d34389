import { randomUUID } from 'node:crypto';
import type { Channel } from 'amqplib';
import { succeedsWithin } from '../../base/within.js';
import type { Address, Topic } from '../broker.js';
import { answerTo } from './answer.js';

/** How long a declaration waits for the one before it, which may never be answered. */
const TURN_MS = 3_000;

/** The exchanges and queues of one namespace. Every name has its prefix, so permissions can be granted by it. */
export class Topology {
  /** Routes by address, reports included: the default exchange would need a permission outside the namespace. */
  readonly jobs: string;
  readonly control: string;
  readonly events: string;
  /** They take turns: RabbitMQ answers a second one before the new queue runs, and consuming it then fails. */
  private readonly declarations = new Map<Address, Promise<unknown>>();

  constructor(private readonly namespace: string) {
    this.jobs = `${namespace}.jobs`;
    this.control = `${namespace}.control`;
    this.events = `${namespace}.events`;
  }

  queueOf(address: Address): string {
    return `${this.namespace}.${address}`;
  }

  async declareExchanges(channel: Channel): Promise<void> {
    await channel.assertExchange(this.jobs, 'direct');
    await channel.assertExchange(this.control, 'direct');
    await channel.assertExchange(this.events, 'topic');
  }

  /**
   * Resolves to how many messages wait in the queue. Its arguments can never change, because declaring it with others
   * closes the channel, and no delivery limit means the same on every version, so the type is the only one.
   */
  async declareQueue(channel: Channel, address: Address): Promise<number> {
    const queue = this.queueOf(address);
    const earlier = this.declarations.get(address);
    const turn = earlier ? succeedsWithin(TURN_MS, earlier) : Promise.resolve();
    const declaration = turn.then(() => channel.assertQueue(queue, { arguments: { 'x-queue-type': 'quorum' } }));
    this.declarations.set(address, declaration);
    return (await answerTo(`declaring "${queue}"`, declaration)).messageCount;
  }

  async bindQueue(channel: Channel, address: Address): Promise<void> {
    const queue = this.queueOf(address);
    await answerTo(`binding "${queue}"`, channel.bindQueue(queue, this.jobs, address));
  }

  /** Resolves to the name of a new queue, which goes away with its consumer or its connection. */
  async declareListenerQueue(channel: Channel): Promise<string> {
    const { queue } = await channel.assertQueue(`${this.control}.${randomUUID()}`, {
      exclusive: true,
      autoDelete: true,
      durable: false,
      arguments: { 'x-queue-type': 'classic' },
    });
    return queue;
  }

  async bindListenerQueue(channel: Channel, queue: string, topics: Topic[]): Promise<void> {
    await channel.assertExchange(this.control, 'direct');
    for (const topic of topics) await channel.bindQueue(queue, this.control, topic);
  }
}
