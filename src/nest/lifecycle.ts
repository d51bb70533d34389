import { Inject, Injectable } from '@nestjs/common';
import { Engine } from '../engine/engine.js';
import type { Settings } from '../engine/settings.js';
import type { Storage } from '../engine/storage.js';
import { closeEngine } from './engine.provider.js';
import { TaskBinder } from './task-binder.js';
import { SETTINGS, STORAGE } from './tokens.js';

/** Decides when the engine starts, drains and closes, from Nest's hooks and from `FlexiqServer`. */
@Injectable()
export class Lifecycle {
  phase: 'booting' | 'running' | 'closing' = 'booting';
  private startsAtBootstrap: boolean;
  private startedBeforeInit = false;

  constructor(
    private readonly engine: Engine,
    private readonly tasks: TaskBinder,
    @Inject(STORAGE) private readonly storage: Storage,
    @Inject(SETTINGS) settings: Settings,
  ) {
    this.startsAtBootstrap = settings.autoStart;
  }

  /** Serves a testing module that may never be initialised. If it is, it boots from a standstill like any app. */
  startBeforeInit(): Promise<void> {
    return this.closeOnError(async () => {
      await this.tasks.bindDecorated();
      await this.engine.start();
      this.startedBeforeInit = true;
    });
  }

  async init(): Promise<void> {
    if (this.startedBeforeInit) await this.engine.stop();
    else await this.closeOnError(() => this.tasks.bindDecorated());
  }

  async bootstrap(): Promise<void> {
    if (this.phase === 'closing') return;
    this.phase = 'running';
    if (this.startsAtBootstrap) await this.closeOnError(() => this.engine.start());
  }

  /** Leaves the start to a later `listen()`. */
  awaitListen(): void {
    this.startsAtBootstrap = false;
  }

  /** A hybrid app starts its microservices before it runs its hooks, and tasks must wait for those. */
  async listen(): Promise<void> {
    this.startsAtBootstrap = true;
    if (this.phase === 'running') await this.engine.start();
  }

  drain(): Promise<void> {
    this.phase = 'closing';
    return this.engine.stop();
  }

  close(): Promise<void> {
    this.phase = 'closing';
    return closeEngine(this.engine, this.storage);
  }

  /** Nest runs no shutdown hook after a failed boot, which would leave connections and the directory lock behind. */
  private async closeOnError(boot: () => Promise<void>): Promise<void> {
    try {
      await boot();
    } catch (error) {
      await this.close();
      throw error;
    }
  }
}
