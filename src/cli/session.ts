import { Logger } from '@nestjs/common';
import pg from 'pg';
import { FlexiqError, hasCode, messageOf } from '../base/errors.js';
import { succeedsWithin } from '../base/within.js';
import type { Broker } from '../broker/broker.js';
import { InProcessBroker } from '../broker/in-process.js';
import { Client } from '../client/client.js';
import { DEFAULT_LIMITS } from '../engine/options.js';
import { postgresLabel } from '../engine/postgres-label.js';
import { Ledger } from '../runs/ledger.js';
import { RosterCache } from '../runs/roster.js';
import { POOL_OPTIONS } from '../store/connection.js';
import { Database } from '../store/database.js';
import { checkSchema } from '../store/migrations/migrate.js';
import { readLimits } from '../store/queries/settings.js';
import { readBrokerUrl, readDatabaseUrl, readNamespace } from './environment.js';

const CONNECT_TIMEOUT_MS = 5_000;
const BROKER_TIMEOUT_MS = 2_000;
const QUERY_TIMEOUT_MS = 30_000;
const IDLE_TIMEOUT_MS = 5_000;

/** Gives `work` the database that the environment names, through a plain pool: TypeORM takes long to load. */
export async function withDatabase(work: (database: Database) => Promise<void>, queryTimeoutMs = 0): Promise<void> {
  // Commands report what goes wrong in their own words.
  Logger.overrideLogger(false);
  const [namespace, connectionString] = [readNamespace(), readDatabaseUrl()];
  const label = postgresLabel({ url: connectionString });
  const pool = new pg.Pool({
    connectionString,
    application_name: 'flexiq command',
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: queryTimeoutMs,
    ...POOL_OPTIONS,
  }).on('error', () => {});
  const obtainMasterConnection = async () => {
    const client = await pool.connect();
    return [client, (discard?: boolean) => client.release(discard)];
  };
  try {
    const options = { namespace, label, idleTimeoutMs: IDLE_TIMEOUT_MS };
    await work(new Database({ driver: { obtainMasterConnection } }, options));
  } catch (error) {
    if (!hasCode(error, 'DATABASE_UNAVAILABLE')) throw error;
    const message = `${label} is unavailable: ${messageOf(error.cause)}. Check DATABASE_URL and the server.`;
    throw new FlexiqError(error.code, message);
  } finally {
    await pool.end();
  }
}

/** For commands that only read. */
export function withReader(work: (client: Client) => Promise<void>): Promise<void> {
  return withClient(work, withoutBroker);
}

/** For commands that change runs. A change is durable without the broker, which only spreads the word sooner. */
export function withWriter(work: (client: Client) => Promise<void>): Promise<void> {
  return withClient(work, connectBroker);
}

function withClient(work: (client: Client) => Promise<void>, openBroker: () => Broker | Promise<Broker>) {
  return withDatabase(async (database) => {
    await checkSchema(database).catch(suspectEnvironment);
    const limits = (await readLimits(database)) ?? DEFAULT_LIMITS;
    const broker = await openBroker();
    const ledger = new Ledger(database, broker, new RosterCache(() => undefined), limits);
    ledger.outbox.open();
    try {
      await work(new Client(ledger));
    } finally {
      await ledger.outbox.close();
      await broker.close();
    }
  }, QUERY_TIMEOUT_MS);
}

/** Migrating is the wrong cure for a mistyped namespace: it would make an empty one. */
function suspectEnvironment(error: unknown): never {
  if (!hasCode(error, 'SCHEMA_MISMATCH')) throw error;
  throw new FlexiqError(error.code, `${error.message} But first check that this is the app's database and namespace.`);
}

/** A broker that is never connected refuses every message, so the outbox keeps them for the trackers. */
function withoutBroker(): Broker {
  return new InProcessBroker();
}

async function connectBroker(): Promise<Broker> {
  const url = readBrokerUrl();
  if (!url) return withoutBroker();
  const { RabbitBroker } = await import('../broker/rabbitmq/rabbit-broker.js');
  const broker = new RabbitBroker({ urls: [url], namespace: readNamespace() });
  await succeedsWithin(BROKER_TIMEOUT_MS, broker.connect());
  if (!broker.available) {
    console.error(
      `warning: RabbitMQ at ${new URL(url).host} is unavailable. Trackers will pass on any change instead.`,
    );
  }
  return broker;
}
