import { ConfigurableModuleBuilder, Global, Module, type DynamicModule } from '@nestjs/common';
import { resolveSettings, type FlexiqOptions } from '../engine/options.js';
import { openStorage } from '../engine/storage.js';
import { dataSourceModule } from './data-source.module.js';
import { EngineModule } from './engine.module.js';
import { IntakeModule } from './intake.module.js';
import { OPTIONS, SETTINGS, STORAGE } from './tokens.js';

/** What the `useClass` or `useExisting` of `forRootAsync` implements. */
export interface FlexiqOptionsFactory {
  createFlexiqOptions(): FlexiqOptions | Promise<FlexiqOptions>;
}

const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<FlexiqOptions>({ optionsInjectionToken: OPTIONS })
  .setClassMethodName('forRoot')
  .setFactoryMethodName('createFlexiqOptions')
  .build();

/** Import it once, with `forRoot` or `forRootAsync`. `FlexiqService` is then available in every module. */
@Global()
@Module({
  // The engine follows its DataSource, so that Nest shuts it down first.
  imports: [dataSourceModule, EngineModule, IntakeModule],
  providers: [
    { provide: SETTINGS, inject: [OPTIONS], useFactory: resolveSettings },
    { provide: STORAGE, inject: [SETTINGS], useFactory: openStorage },
  ],
  exports: [SETTINGS, STORAGE],
})
export class FlexiqModule extends ConfigurableModuleClass {
  /** With no `broker` and no `database`, runs the embedded engine. */
  static override forRoot(options: FlexiqOptions = {}): DynamicModule {
    return super.forRoot(options);
  }
}
