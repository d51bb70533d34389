/** A durable queue: the one that trackers share, or the one that the workers of a queue name share. */
export type Address = 'reports' | `jobs.${string}`;

/** A broadcast subject. Its messages reach whoever listens at that moment, and are not kept. */
export type Topic = 'cancelled' | 'ended' | `worker.${string}`;

/** What a quorum queue grants at most. */
export const MAX_PREFETCH = 2_000;

export interface Delivery {
  body: Buffer;
  /** It went to a consumer before, and that consumer vanished without acknowledging it. */
  redelivered: boolean;
  /** Safe to repeat, and does nothing once the channel that brought the message is gone. */
  ack: () => void;
}

export interface Subscription {
  /** Whether the broker has accepted this subscription on a channel that is still open. */
  readonly live: boolean;
  /** Settles once the first try at subscribing has succeeded or failed. Later tries follow by themselves. */
  readonly ready: Promise<void>;
  /** Deliveries that are still unacknowledged go back to their queue. */
  close(): Promise<void>;
}

export interface Consumer extends Subscription {
  /** Resolves once no more deliveries can come, ever. Those that came before can still be acknowledged. */
  stopDeliveries(): Promise<void>;
}

export interface ConsumeOptions {
  /** How many deliveries may be unacknowledged at once, up to `MAX_PREFETCH`. */
  prefetch: number;
  /** Of the consumers of a queue that have room, one with the highest gets each message. Default: 0. */
  priority?: number;
  onDelivery(delivery: Delivery): void;
  /** Awaited before each subscription on a new channel, the first included. If it rejects, the try is repeated. */
  prepare?(): Promise<void>;
}

export interface ListenOptions {
  onMessage(body: Buffer): void;
  /** Called each time listening has begun or resumed, so that the listener can look up what it missed. */
  onListening?(): void;
}

/**
 * The message transport. Subscriptions outlive outages. Publishing does not: nothing is buffered or sent again, and a
 * publish that cannot be confirmed rejects with `BROKER_UNAVAILABLE`, because only the caller knows what it is worth.
 */
export interface Broker {
  /** Whether a publish would be tried now: connected, and not blocked by an alarm. */
  readonly available: boolean;
  /** Settles once the first try at connecting has succeeded or failed. Later tries follow by themselves. */
  connect(): Promise<void>;
  /** Calls `listener` each time `available` changes. Returns what removes it. */
  onAvailability(listener: (available: boolean) => void): () => void;
  /** Resolves once the message is durable in its queue, which is created if need be. */
  send(address: Address, body: Buffer): Promise<void>;
  consume(address: Address, options: ConsumeOptions): Consumer;
  /** How many messages wait in a queue, not counting those that a consumer holds. */
  countWaiting(address: Address): Promise<number>;
  broadcast(topic: Topic, body: Buffer): Promise<void>;
  listen(topics: Topic[], options: ListenOptions): Subscription;
  /** Publishes a persistent message to the `events` topic exchange, for programs outside. Resolves when confirmed. */
  emit(pattern: string, body: Buffer): Promise<void>;
  /** Prompt even when the server is gone, silent or blocking; leaves no handle open. */
  close(): Promise<void>;
}
