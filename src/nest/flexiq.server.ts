import { Injectable } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { BehaviorSubject, distinctUntilChanged, type Observable } from 'rxjs';
import { Engine } from '../engine/engine.js';
import { Lifecycle } from './lifecycle.js';

export type FlexiqServerStatus = 'connected' | 'disconnected';

/**
 * The transport strategy that runs the worker and the tracker, for `createMicroservice` and `connectMicroservice`.
 *
 * It has the shape that Nest asks of a strategy without extending `Server`, so that this package loads where
 * `@nestjs/microservices` is not installed.
 */
@Injectable()
export class FlexiqServer {
  readonly transportId: symbol = Symbol.for('flexiq');
  private readonly statuses = new BehaviorSubject<FlexiqServerStatus>('disconnected');
  /** `connected` while the server listens and the broker takes messages. */
  readonly status: Observable<FlexiqServerStatus> = this.statuses.pipe(distinctUntilChanged());
  private unwatchBroker?: () => void;

  constructor(
    private readonly engine: Engine,
    private readonly lifecycle: Lifecycle,
    modules: ModulesContainer,
  ) {
    // Early releases of Nest 11 have no such registry. There the worker starts at bootstrap, just before `listen()`.
    modules.getRpcTargetRegistry?.().subscribe((server) => {
      if (server === this) lifecycle.awaitListen();
    });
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

  /** Nest offers every `@MessagePattern` and `@EventPattern` to every strategy. They belong to the other transports. */
  addHandler(): void {}
}
