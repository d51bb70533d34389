import { Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Lifecycle } from './lifecycle.js';

/** Bootstraps after every other module and is destroyed before them, so that tasks only meet live providers. */
@Module({})
export class FlexiqIntakeModule implements OnApplicationBootstrap, OnModuleDestroy {
  constructor(
    private readonly lifecycle: Lifecycle,
    modules: ModulesContainer,
  ) {
    // Nest orders hooks by distance from the root module, and has no public way to go beyond the root.
    for (const module of modules.values()) {
      if (module.metatype === FlexiqIntakeModule) module.distance = -1;
    }
  }

  onApplicationBootstrap(): Promise<void> {
    return this.lifecycle.bootstrap();
  }

  onModuleDestroy(): Promise<void> {
    return this.lifecycle.drain();
  }
}
