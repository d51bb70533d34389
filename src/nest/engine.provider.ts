import { getDataSourceToken } from '@nestjs/typeorm';
import type { DataSource } from 'typeorm';
import { Engine } from '../engine/engine.js';
import type { Settings } from '../engine/settings.js';
import type { Storage } from '../engine/storage.js';
import { FLEXIQ_DATA_SOURCE, SETTINGS, STORAGE } from './tokens.js';

export const DATA_SOURCE = getDataSourceToken(FLEXIQ_DATA_SOURCE);

export const engineProvider = { provide: Engine, inject: [SETTINGS, STORAGE, DATA_SOURCE], useFactory: openEngine };

export async function openEngine(settings: Settings, storage: Storage, dataSource: DataSource): Promise<Engine> {
  const engine = new Engine(settings, dataSource, storage.broker);
  try {
    await engine.open();
    return engine;
  } catch (error) {
    await closeEngine(engine, storage);
    throw error;
  }
}

export function closeEngine(engine: Engine, storage: Storage): Promise<void> {
  return engine.close().finally(() => storage.close());
}
