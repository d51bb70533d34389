import type { TestingModuleBuilder } from '@nestjs/testing';
import { FlexiqError } from '../base/errors.js';
import { resolveSettings, type FlexiqOptions } from '../engine/options.js';
import type { Settings } from '../engine/settings.js';
import { Lifecycle } from '../nest/lifecycle.js';
import { OPTIONS, SETTINGS } from '../nest/tokens.js';

/**
 * Runs the app's workflows on the real engine in memory, whatever it passes to `FlexiqModule`: no servers, files or
 * backoff waits, every queue served, and an unknown task fails at once.
 */
export function useTestEngine(builder: TestingModuleBuilder): TestingModuleBuilder {
  const compile = builder.compile.bind(builder);
  // Many tests never call `init()`. Without a worker, their `wait()` would hang.
  builder.compile = async (options) => {
    const module = await compile(options);
    let lifecycle: Lifecycle;
    try {
      lifecycle = module.get(Lifecycle);
    } catch (cause) {
      throw new FlexiqError(
        'INVALID_OPTIONS',
        'useTestEngine() found no FlexiqModule. Import FlexiqModule.forRoot(), or a module that does.',
        { cause },
      );
    }
    await lifecycle.startBeforeInit();
    return module;
  };
  return builder.overrideProvider(SETTINGS).useFactory({ inject: [OPTIONS], factory: testSettings });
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
