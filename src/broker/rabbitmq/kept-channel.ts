import type { Channel, ChannelModel } from 'amqplib';
import { Outage } from '../../base/outage.js';
import { succeedsWithin } from '../../base/within.js';
import type { Subscription } from '../broker.js';
import { type Connection, FAREWELL_MS } from './connection.js';

/** A channel that is replaced whenever it is lost, alone or with its connection. */
export abstract class KeptChannel<C extends Channel = Channel> implements Subscription {
  readonly ready: Promise<void>;
  /** The channel, from when it is set up until it closes. */
  protected channel?: C;
  private latest?: C;
  private endLatest?: (reason: unknown) => void;
  private readonly outage: Outage;
  private readonly stopping = new AbortController();
  private closing?: Promise<unknown>;
  private settleReady!: () => void;

  constructor(
    protected readonly connection: Connection,
    subject: string,
  ) {
    this.outage = new Outage(subject);
    this.ready = new Promise((resolve) => (this.settleReady = resolve));
  }

  get live(): boolean {
    return this.channel !== undefined;
  }

  /** Aborts when `close()` is called. */
  protected get signal(): AbortSignal {
    return this.stopping.signal;
  }

  protected abstract create(model: ChannelModel): Promise<C>;
  /** Readies a new channel. If it rejects, the channel is dropped and another is tried. */
  protected abstract setUp(channel: C): Promise<void>;
  /** Called when `live` has changed. */
  protected onChange?(): void;
  /** The last work on a channel, before an orderly close. */
  protected flush?(channel: C): Promise<void>;

  /** Keeps the channel open, and resolves once it has been closed for good. */
  async keep(): Promise<void> {
    while (!this.signal.aborted) {
      const model = await this.connection.open();
      const failure = model && (await this.serve(model).catch((error: unknown) => error));
      this.settleReady();
      // The loss of the connection is not this channel's to report.
      if (this.signal.aborted || !model || model !== this.connection.model) continue;
      this.outage.report(failure);
      await this.outage.pause(this.signal).catch(() => {});
    }
    await this.closing;
  }

  async close(): Promise<void> {
    this.stopping.abort();
    this.settleReady();
    await (this.closing ??= succeedsWithin(FAREWELL_MS, this.flushAndClose()));
  }

  /** Has `channel` replaced. Closing it would not do, because a channel that is stuck never answers that. */
  protected abandon(channel: C, reason: unknown): void {
    if (channel === this.latest) this.endLatest?.(reason);
  }

  private async flushAndClose(): Promise<void> {
    const { latest } = this;
    this.setChannel(undefined);
    if (latest) await this.flush?.(latest).catch(() => {});
    await latest?.close();
  }

  /** Lasts as long as one channel, and resolves to what ended it. */
  private async serve(model: ChannelModel): Promise<unknown> {
    const channel = (this.latest = await this.create(model));
    let open = true;
    const ended = new Promise<unknown>((resolve) => {
      const end = (reason: unknown) => {
        open = false;
        if (this.channel === channel) this.setChannel(undefined);
        resolve(reason);
      };
      this.endLatest = end;
      channel.on('error', end);
      channel.on('close', () => end('its channel was closed'));
      channel.removeAllListeners('cancel').on('cancel', () => end('the server cancelled its consumer'));
    });
    try {
      this.signal.throwIfAborted();
      await this.setUp(channel);
      if (open && !this.signal.aborted) {
        this.outage.end();
        this.setChannel(channel);
        this.settleReady();
      }
      return await ended;
    } finally {
      if (this.channel === channel) this.setChannel(undefined);
      await succeedsWithin(FAREWELL_MS, channel.close());
    }
  }

  private setChannel(channel: C | undefined): void {
    this.channel = channel;
    this.onChange?.();
  }
}
