import {
  Global,
  Module,
  type BeforeApplicationShutdown,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryModule, ModulesContainer } from '@nestjs/core';
import { Engine } from '../engine/engine.js';
import { DATA_SOURCE, engineProvider } from './engine.provider.js';
import { FlexiqServer, serverProvider } from './flexiq.server.js';
import { FlexiqService } from './flexiq.service.js';
import { Lifecycle } from './lifecycle.js';
import { TaskBinder } from './task-binder.js';

/** Holds the engine. Its hooks enclose the app's, so that the app can submit from any of its own. */
@Global()
@Module({
  imports: [DiscoveryModule],
  providers: [engineProvider, TaskBinder, Lifecycle, FlexiqService, serverProvider],
  exports: [Engine, Lifecycle, FlexiqService, FlexiqServer],
})
export class FlexiqEngineModule implements OnModuleInit, BeforeApplicationShutdown, OnApplicationShutdown {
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
