import { ConfigurableModuleBuilder, Global, Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { FlexiqError } from '../base/errors.js';
import { type FlexiqOptions, resolveSettings } from '../engine/options.js';
import type { Settings } from '../engine/settings.js';
import { openStorage, type Storage } from '../engine/storage.js';
import { dataSourceModule } from './data-source.module.js';
import { FlexiqEngineModule } from './engine.module.js';
import { FlexiqIntakeModule } from './intake.module.js';
import { OPTIONS, SETTINGS, STORAGE } from './tokens.js';

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<FlexiqOptions>({ optionsInjectionToken: OPTIONS })
  .setFactoryMethodName('createFlexiqOptions')
  .build();

/** Turns the options into storage. The modules that it imports are apart because each has its own turn in the hooks. */
@Global()
@Module({
  // The engine follows its DataSource, so that Nest shuts it down first.
  imports: [dataSourceModule, FlexiqEngineModule, FlexiqIntakeModule],
  providers: [
    { provide: SETTINGS, inject: [OPTIONS], useFactory: resolveSettings },
    { provide: STORAGE, inject: [SETTINGS, ModulesContainer], useFactory: openOnlyStorage },
  ],
  exports: [SETTINGS, STORAGE],
})
export class FlexiqCoreModule extends ConfigurableModuleClass {}

function openOnlyStorage(settings: Settings, modules: ModulesContainer): Promise<Storage> {
  const count = [...modules.values()].filter((module) => module.hasProvider(STORAGE)).length;
  if (count === 1) return openStorage(settings);
  throw new FlexiqError(
    'INVALID_OPTIONS',
    `FlexiqModule is configured ${count} times in this app. It is global: keep one forRoot() or forRootAsync().`,
  );
}
