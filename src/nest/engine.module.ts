import {
  Global,
  Module,
  type BeforeApplicationShutdown,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryModule, ModulesContainer } from '@nestjs/core';
import { getDataSourceToken } from '@nestjs/typeorm';
import type { DataSource } from 'typeorm';
import { Engine } from '../engine/engine.js';
import type { Settings } from '../engine/settings.js';
import type { Storage } from '../engine/storage.js';
import { FlexiqServer } from './flexiq.server.js';
import { FlexiqService } from './flexiq.service.js';
import { Lifecycle } from './lifecycle.js';
import { TaskBinder } from './task-binder.js';
import { FLEXIQ_DATA_SOURCE, SETTINGS, STORAGE } from './tokens.js';

const DATA_SOURCE = getDataSourceToken(FLEXIQ_DATA_SOURCE);

/** Holds the engine. Its hooks enclose the app's, so that the app can submit from any of its own. */
@Global()
@Module({
  imports: [DiscoveryModule],
  providers: [
    { provide: Engine, inject: [SETTINGS, STORAGE, DATA_SOURCE], useFactory: openEngine },
    TaskBinder,
    Lifecycle,
    FlexiqService,
    FlexiqServer,
  ],
  exports: [Engine, Lifecycle, FlexiqService, FlexiqServer],
})
export class EngineModule implements OnModuleInit, BeforeApplicationShutdown, OnApplicationShutdown {
  constructor(
    private readonly engine: Engine,
    private readonly lifecycle: Lifecycle,
    modules: ModulesContainer,
  ) {
    // Nest 12 orders global modules by what they inject. Nest 11 goes by distance, and then by the order of imports.
    for (const module of modules.values()) {
      if (module.hasProvider(Engine) || module.hasProvider(DATA_SOURCE)) module.distance = Infinity;
    }
  }

  onModuleInit(): Promise<void> {
    return this.lifecycle.init();
  }

  /** The HTTP server closes next, and waits for its requests. One that waits for a run could hold it open for ever. */
  beforeApplicationShutdown(): Promise<void> {
    return this.engine.client.stopWaiting();
  }

  onApplicationShutdown(): Promise<void> {
    return this.lifecycle.close();
  }
}

async function openEngine(settings: Settings, storage: Storage, dataSource: DataSource): Promise<Engine> {
  try {
    const engine = new Engine(settings, dataSource, storage.broker);
    await engine.open();
    return engine;
  } catch (error) {
    await storage.close();
    throw error;
  }
}
