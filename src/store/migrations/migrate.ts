import pg from 'pg';
import { FlexiqError } from '../../base/errors.js';
import type { Database } from '../database.js';
import { lockNamespace, queryOne, setLockTimeout, type Sql } from '../sql.js';
import { initial } from './0001-initial.js';
import type { Migration } from './migration.js';

const MIGRATIONS: Migration[] = [initial];

export const SCHEMA_VERSION = MIGRATIONS.length;

interface Installed {
  hasSchema: boolean;
  version: number;
}

/** Brings the schema up to date, and returns what that took. Of many replicas that boot together, one does it. */
export async function migrate(database: Database): Promise<Migration[]> {
  if ((await readUsableSchema(database)).version >= SCHEMA_VERSION) return [];
  return database.transaction(async (transaction) => {
    // Another replica's migration may take longer than any lock is otherwise waited for.
    setLockTimeout(transaction, 0);
    lockNamespace(transaction, 'migrate');
    setLockTimeout(transaction, database.lockTimeoutMs);
    const { hasSchema, version } = await readUsableSchema(transaction);
    // IF NOT EXISTS would still need the right to create schemas, which an owner of just this one lacks.
    if (!hasSchema) await transaction.query(`CREATE SCHEMA ${database.schema}`);
    const missing = MIGRATIONS.slice(version);
    for (const migration of missing) await transaction.query(scriptOf(migration, database.schema));
    return missing;
  });
}

/** Refuses a schema that this release cannot use as it is. */
export async function checkSchema(sql: Sql): Promise<void> {
  const { version } = await readUsableSchema(sql);
  if (version >= SCHEMA_VERSION) return;
  const found = version ? `is at version ${version}` : 'has no flexiq tables';
  throw new FlexiqError(
    'SCHEMA_MISMATCH',
    `The schema ${sql.schema} ${found}, and this release needs version ${SCHEMA_VERSION}. ` +
      'Run "npx flexiq migrate" with DATABASE_URL and FLEXIQ_NAMESPACE set.',
  );
}

/** What `migrate` runs on a schema at version `from`, for those who apply it with their own tools. */
export function migrationScript(namespace: string, from = 0): string {
  const schema = pg.escapeIdentifier(namespace);
  const scripts = MIGRATIONS.slice(from).map((migration) => scriptOf(migration, schema));
  return ['BEGIN;', `CREATE SCHEMA IF NOT EXISTS ${schema};`, ...scripts, 'COMMIT;'].join('\n');
}

function scriptOf(migration: Migration, schema: string): string {
  const { version, name, usableFrom } = migration;
  const record = `INSERT INTO ${schema}.migrations (version, name, usable_from) VALUES (${version}, '${name}', ${usableFrom});`;
  return `${migration.sql(schema)}\n${record}\n`;
}

async function readUsableSchema(sql: Sql): Promise<Installed> {
  // The catalogue is read as a table: lookups by name can answer from a cache that predates the wait for the lock.
  const { hasSchema, hasTables, encoding } = await queryOne<{
    hasSchema: boolean;
    hasTables: boolean;
    encoding: string;
  }>(
    sql,
    `SELECT count(*) > 0 AS "hasSchema", count(attribute.attname) > 0 AS "hasTables",
       current_setting('server_encoding') AS encoding
     FROM pg_namespace namespace
     LEFT JOIN pg_class class ON class.relnamespace = namespace.oid AND class.relname = 'migrations'
     LEFT JOIN pg_attribute attribute ON attribute.attrelid = class.oid AND attribute.attname = 'usable_from'
     WHERE namespace.nspname = (parse_ident($1))[1]`,
    [sql.schema],
  );
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    const message = `The database's encoding is ${encoding}, which cannot hold every value. Use one created with UTF8.`;
    throw new FlexiqError('INVALID_OPTIONS', message);
  }
  if (!hasTables) return { hasSchema, version: 0 };
  const { version, usableFrom } = await queryOne<{ version: number; usableFrom: number }>(
    sql,
    `SELECT max(version) AS version, max(usable_from) AS "usableFrom" FROM ${sql.schema}.migrations`,
  );
  if (usableFrom > SCHEMA_VERSION) {
    throw new FlexiqError(
      'SCHEMA_MISMATCH',
      `The schema ${sql.schema} is at version ${version}, which is too new for this release (version ${SCHEMA_VERSION}). ` +
        'Upgrade nestjs-flexiq to the release that migrated it.',
    );
  }
  return { hasSchema, version };
}
