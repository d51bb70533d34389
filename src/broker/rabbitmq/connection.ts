import type { ChannelModel } from 'amqplib';
import { succeedsWithin } from '../../base/within.js';
import type { Cluster } from './cluster.js';

/** How long an orderly close may take: a silent or blocking server never answers. */
export const FAREWELL_MS = 1_000;

/** One connection, opened when a channel needs it and again after it is lost. */
export class Connection {
  /** The open connection, if there is one. */
  model?: ChannelModel;
  private opening?: Promise<ChannelModel | undefined>;
  private socket?: AbortController;
  private closed = false;

  /** @param onAlarm Told why the server has stopped reading from this connection, and told nothing when that ends. */
  constructor(
    private readonly cluster: Cluster,
    private readonly name: string,
    private readonly onAlarm?: (reason?: string) => void,
  ) {}

  /** Resolves to nothing if the try fails. Callers share a try, and tries are paced, so it can be called in a loop. */
  async open(): Promise<ChannelModel | undefined> {
    return this.model ?? (this.opening ??= this.connect().finally(() => (this.opening = undefined)));
  }

  drop(reason: string): void {
    this.cluster.outage.report(reason);
    this.socket?.abort();
  }

  async close(): Promise<void> {
    this.closed = true;
    if (this.model) await succeedsWithin(FAREWELL_MS, this.model.close());
    this.socket?.abort();
  }

  private async connect(): Promise<ChannelModel | undefined> {
    const { outage } = this.cluster;
    const socket = (this.socket = new AbortController());
    try {
      if (outage.active) await outage.pause(socket.signal);
      const model = await this.cluster.connect(this.name, socket.signal);
      // An error is always followed by a close that carries it.
      model.on('error', () => {});
      model.on('blocked', (reason) => this.onAlarm?.(reason));
      model.on('unblocked', () => this.onAlarm?.());
      model.on('close', (error) => {
        this.model = undefined;
        // amqplib only half-closes the socket, which then stays open for as long as the peer is silent.
        socket.abort();
        if (!this.closed) outage.report(error ?? 'the connection was closed');
      });
      outage.end();
      return (this.model = model);
    } catch (error) {
      if (!this.closed) outage.report(error);
      return undefined;
    }
  }
}
