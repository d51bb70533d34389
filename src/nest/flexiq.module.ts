import { Module, type ConfigurableModuleAsyncOptions, type DynamicModule } from '@nestjs/common';
import type { FlexiqOptions } from '../engine/options.js';
import { FlexiqCoreModule } from './core.module.js';

/** What the `useClass` or `useExisting` of `forRootAsync` implements. */
export interface FlexiqOptionsFactory {
  createFlexiqOptions(): FlexiqOptions | Promise<FlexiqOptions>;
}

export type FlexiqAsyncOptions = ConfigurableModuleAsyncOptions<FlexiqOptions, keyof FlexiqOptionsFactory>;

/** Import it once, with `forRoot` or `forRootAsync`. `FlexiqService` is then available in every module. */
@Module({})
export class FlexiqModule {
  /** With no `broker` and no `database`, runs the embedded engine. */
  static forRoot(options: FlexiqOptions = {}): DynamicModule {
    return { module: FlexiqModule, imports: [FlexiqCoreModule.register(options)] };
  }

  /** Takes the options from `useFactory`, `useClass` or `useExisting`. */
  static forRootAsync(options: FlexiqAsyncOptions): DynamicModule {
    return { module: FlexiqModule, imports: [FlexiqCoreModule.registerAsync(options)] };
  }
}
