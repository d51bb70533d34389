import { Injectable } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { distinctUntilChanged, ReplaySubject, type Observable } from 'rxjs';
import { Engine } from '../engine/engine.js';
import { FlexiqService } from './flexiq.service.js';
import { Lifecycle } from './lifecycle.js';

export type FlexiqServerStatus = 'connected' | 'disconnected';

type Events = Record<FlexiqServerStatus, () => void>;

// Only in this form does the directive reach the declarations, where an app may lack the optional peer.
/** @ts-ignore */
type NestServer = import('@nestjs/microservices').Server<Events, FlexiqServerStatus>;

/** Holds the place of Nest's `Server` until `extendNestServer()`. */
const ServerStandIn = class {} as unknown as abstract new () => NestServer;

/**
 * The transport strategy that runs the worker and the tracker, for `createMicroservice` and `connectMicroservice`.
 * Take it from the app, as `app.get(FlexiqServer)` or through `inject`.
 */
@Injectable()
export class FlexiqServer extends ServerStandIn {
  override readonly transportId: symbol = Symbol.for('flexiq');
  private readonly statuses = new ReplaySubject<FlexiqServerStatus>(1);
  private unwatchBroker?: () => void;

  constructor(
    private readonly engine: Engine,
    private readonly lifecycle: Lifecycle,
    private readonly service: FlexiqService,
    modules: ModulesContainer,
  ) {
    super();
    // An app with no microservices may be on a release of Nest 11 that has no such registry.
    modules.getRpcTargetRegistry?.().subscribe((server) => {
      if (server === this) lifecycle.awaitListen();
    });
  }

  /** Whether the broker takes messages. As with Nest's own transports, it says nothing before `listen()`. */
  override get status(): Observable<FlexiqServerStatus> {
    return this.statuses.pipe(distinctUntilChanged());
  }

  listen(callback: (error?: unknown) => void): void {
    const { broker } = this.engine;
    const report = (available: boolean) => this.statuses.next(available ? 'connected' : 'disconnected');
    this.unwatchBroker ??= broker.onAvailability(report);
    report(broker.available);
    this.lifecycle.listen().then(() => callback(), callback);
  }

  /** Resolves once running jobs have drained. */
  async close(): Promise<void> {
    await this.lifecycle.drain();
    this.unwatchBroker?.();
    this.statuses.next('disconnected');
    this.statuses.complete();
  }

  /** Calls `callback` whenever the status is, or becomes, `event`. */
  on(event: FlexiqServerStatus, callback: () => void): void {
    this.status.subscribe((status) => status === event && callback());
  }

  unwrap<T = FlexiqService>(): T {
    return this.service as T;
  }
}

export const serverProvider = {
  provide: FlexiqServer,
  inject: [Engine, Lifecycle, FlexiqService, ModulesContainer],
  async useFactory(...dependencies: ConstructorParameters<typeof FlexiqServer>): Promise<FlexiqServer> {
    await extendNestServer();
    return new FlexiqServer(...dependencies);
  },
};

/** `extends Server` would keep this package from loading in an app that has no `@nestjs/microservices`. */
async function extendNestServer(): Promise<void> {
  // Its index would load every transport.
  const loaded = await import('@nestjs/microservices/server/server.js').catch(() => undefined);
  if (!loaded) return;
  Object.setPrototypeOf(FlexiqServer, loaded.Server);
  Object.setPrototypeOf(FlexiqServer.prototype, loaded.Server.prototype);
}
