import type { TestingModule, TestingModuleBuilder } from '@nestjs/testing';
import type { DataSource } from 'typeorm';
import { FlexiqError } from '../base/errors.js';
import { Engine } from '../engine/engine.js';
import { type FlexiqOptions, resolveSettings } from '../engine/options.js';
import type { Settings } from '../engine/settings.js';
import type { Storage } from '../engine/storage.js';
import { closeEngine, engineProvider, openEngine } from '../nest/engine.provider.js';
import { Lifecycle } from '../nest/lifecycle.js';
import { OPTIONS, SETTINGS } from '../nest/tokens.js';

/**
 * Runs the app's workflows on the real engine in memory, whatever it passes to `FlexiqModule`: no servers or
 * backoff waits, every queue served, and an unknown task fails at once.
 */
export function useTestEngine(builder: TestingModuleBuilder): TestingModuleBuilder {
  const compile = builder.compile.bind(builder);
  let failed = false;
  let close: (() => Promise<void>) | undefined;

  async function openTestEngine(settings: Settings, storage: Storage, dataSource: DataSource): Promise<Engine> {
    const engine = await openEngine(settings, storage, dataSource);
    close = () => closeEngine(engine, storage);
    // Nest goes on creating providers after one has failed.
    if (failed) await close();
    return engine;
  }

  builder.compile = async (options) => {
    try {
      const module = await compile(options);
      // Many tests never call `init()`. Without a worker, their `wait()` would hang.
      await lifecycleOf(module).startBeforeInit();
      return module;
    } catch (error) {
      // The test gets no module to close, and an open engine would keep its runner from exiting.
      failed = true;
      await close?.();
      throw error;
    }
  };

  return builder
    .overrideProvider(SETTINGS)
    .useFactory({ inject: [OPTIONS], factory: testSettings })
    .overrideProvider(Engine)
    .useFactory({ inject: engineProvider.inject, factory: openTestEngine });
}

function testSettings(options?: FlexiqOptions): Settings {
  const storage = { kind: 'memory' } as const;
  const settings = resolveSettings(options, storage);
  return {
    ...settings,
    worker: settings.worker || resolveSettings({}, storage).worker,
    tracker: true,
    autoStart: true,
    migrations: 'run',
    rehearsal: true,
  };
}

function lifecycleOf(module: TestingModule): Lifecycle {
  try {
    return module.get(Lifecycle);
  } catch (cause) {
    throw new FlexiqError(
      'INVALID_OPTIONS',
      'useTestEngine() found no FlexiqModule. Import FlexiqModule.forRoot(), or a module that does.',
      { cause },
    );
  }
}
