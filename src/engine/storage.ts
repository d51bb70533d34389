import pg from 'pg';
import { DataSource, type DataSourceOptions } from 'typeorm';
import { FlexiqError, messageOf } from '../base/errors.js';
import { Outage } from '../base/outage.js';
import { succeedsWithin } from '../base/within.js';
import type { Broker } from '../broker/broker.js';
import { InProcessBroker } from '../broker/in-process.js';
import { RabbitBroker } from '../broker/rabbitmq/rabbit-broker.js';
import { POOL_OPTIONS } from '../store/connection.js';
import { ENTITIES } from '../store/entities/index.js';
import { postgresLabel } from './postgres-label.js';
import type { Settings } from './settings.js';
import { Sockets } from './sockets.js';

/** The database and the broker that an engine runs on. */
export interface Storage {
  dataSourceOptions: DataSourceOptions;
  /** Waits a while for a database that is still starting. */
  connect(): Promise<DataSource>;
  broker: Broker;
  /** Safe to repeat. */
  close(): Promise<void>;
}

const BOOT_PATIENCE_MS = 30_000;
const CLOSE_MS = 1_000;
const CONNECT_TIMEOUT_MS = 10_000;
const MIN_QUERY_TIMEOUT_MS = 10_000;
/** Wrong credentials, or a database that does not exist: waiting will not help. */
const REFUSED = /^(28|3D)/;

export async function openStorage({ storage, namespace, leaseMs }: Settings): Promise<Storage> {
  const label = databaseLabel(storage);
  if (storage.kind === 'servers') {
    const { extra, ...connection } = storage.database;
    const sockets = new Sockets();
    const pool = {
      // This is what notices a connection that has gone silent.
      query_timeout: Math.max(leaseMs, MIN_QUERY_TIMEOUT_MS),
      keepAlive: true,
      stream: () => sockets.create(),
      ...(extra as object),
    };
    const options = { applicationName: 'flexiq', connectTimeoutMS: CONNECT_TIMEOUT_MS, ...connection };
    const broker = new RabbitBroker({ ...storage.broker, namespace });
    return assemble(label, dataSourceOptions(namespace, options, pool), broker, async (poolEnded) => {
      await succeedsWithin(CLOSE_MS, poolEnded);
      sockets.destroyAll();
      await poolEnded;
    });
  }
  const { openEmbeddedDatabase } = await import('./embedded/database.js');
  const embedded = await openEmbeddedDatabase(storage.kind === 'memory' ? { memory: true } : storage);
  const options = dataSourceOptions(namespace, {}, embedded.poolOptions);
  return assemble(label, options, new InProcessBroker(), (poolEnded) => poolEnded.finally(() => embedded.close()));
}

export function databaseLabel(storage: Settings['storage']): string {
  return storage.kind === 'servers' ? postgresLabel(storage.database) : 'The embedded database';
}

function dataSourceOptions(schema: string, connection: object, pool: pg.PoolConfig): DataSourceOptions {
  return {
    driver: pg,
    // The engine logs an outage once. TypeORM would log every idle connection that it ends.
    poolErrorHandler: () => {},
    ...connection,
    type: 'postgres',
    schema,
    entities: ENTITIES,
    installExtensions: false,
    extra: { ...pool, ...POOL_OPTIONS },
  };
}

function assemble(
  label: string,
  options: DataSourceOptions,
  broker: Broker,
  closeDatabase: (poolEnded: Promise<void>) => Promise<void>,
): Storage {
  let dataSource: DataSource | undefined;
  let closing: Promise<void> | undefined;
  const close = async () => {
    await broker.close();
    await closeDatabase(dataSource?.isInitialized ? dataSource.destroy() : Promise.resolve());
  };
  return {
    dataSourceOptions: options,
    connect: async () => (dataSource = await connectPatiently(label, options)),
    broker,
    close: () => (closing ??= close()),
  };
}

async function connectPatiently(label: string, options: DataSourceOptions): Promise<DataSource> {
  const outage = new Outage(label);
  const deadline = performance.now() + BOOT_PATIENCE_MS;
  for (;;) {
    try {
      const dataSource = await new DataSource(options).initialize();
      outage.end();
      return dataSource;
    } catch (error) {
      outage.report(error);
      if (performance.now() > deadline || REFUSED.test(String((error as pg.DatabaseError).code))) {
        const message = `Could not connect to ${label}: ${messageOf(error)}. Check the "database" option and the server.`;
        throw new FlexiqError('DATABASE_UNAVAILABLE', message, { cause: error });
      }
      await outage.pause();
    }
  }
}
