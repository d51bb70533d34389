import { TypeOrmModule } from '@nestjs/typeorm';
import type { DataSource, DataSourceOptions } from 'typeorm';
import type { Storage } from '../engine/storage.js';
import { FLEXIQ_DATA_SOURCE, STORAGE } from './tokens.js';

export const dataSourceModule = TypeOrmModule.forRootAsync({
  name: FLEXIQ_DATA_SOURCE,
  inject: [STORAGE],
  useFactory: (storage: Storage) => ({
    ...storage.dataSourceOptions,
    name: FLEXIQ_DATA_SOURCE,
    // The storage does its own retrying and logging.
    toRetry: () => false,
    // `dataSourceFactory` cannot inject, so the storage travels with the options.
    storage,
  }),
  dataSourceFactory: (options) => connect((options as DataSourceOptions & { storage: Storage }).storage),
});

async function connect(storage: Storage): Promise<DataSource> {
  try {
    return await storage.connect();
  } catch (error) {
    await storage.close();
    throw error;
  }
}
