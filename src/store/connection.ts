import pg from 'pg';
import { FlexiqError, hasCode, messageOf } from '../base/errors.js';

const { BOOL, FLOAT8, INT4, INT8, JSON: JSON_TYPE, NUMERIC } = pg.types.builtins;

const PARSERS = new Map<number, (text: string) => unknown>([
  [BOOL, (text) => text === 't'],
  [JSON_TYPE, JSON.parse],
  ...[INT4, INT8, FLOAT8, NUMERIC].map((type) => [type, Number] as const),
]);

/** The driver's own parsers are global, and apps replace them. */
const TYPES = { getTypeParser: (type: number) => PARSERS.get(type) ?? String } as pg.CustomTypesConfig;

/**
 * Classes of SQLSTATE that say nothing against the statement: connection, transaction state (a timeout, or a primary
 * that has become a standby), authorisation, rollback, resources, a lock timeout, shutdown and system errors.
 */
const PASSING = /^(08|25006|25P03|28|3D|40|53|55P03|57|58)/;

/**
 * Its statements fail with its connection, so the error event says nothing new, but with no listener it would end the
 * process. It can come in the very chunk that completes the handshake, before whoever asked for the client has it.
 */
class ListenedClient extends pg.Client {
  constructor(config?: string | pg.ClientConfig) {
    super(config);
    this.on('error', () => {});
  }
}

/** What the engine needs of any pool that it is given. */
export const POOL_OPTIONS = { Client: ListenedClient, pipeline: true } satisfies pg.PoolConfig;

export async function execute<Row>(client: pg.ClientBase, text: string, values?: unknown[], name?: string) {
  try {
    return (await client.query({ text, values, name, types: TYPES })).rows as Row[];
  } catch (error) {
    const state = sqlStateOf(error);
    throw state && !PASSING.test(state) ? error : unavailable(error);
  }
}

/** The SQLSTATE of an error that the server sent. Those of the network have none. */
function sqlStateOf(error: unknown): string | undefined {
  const { severity, code } = Object(error) as Partial<pg.DatabaseError>;
  return severity && code;
}

/** Marks a failure that trying again can cure. */
export function unavailable(cause: unknown): FlexiqError {
  return new FlexiqError('DATABASE_UNAVAILABLE', `PostgreSQL did not take the request: ${messageOf(cause)}`, { cause });
}

/** A deadlock or a lock timeout: the server is well, and has certainly rolled the transaction back. */
export function lostALock(error: unknown): boolean {
  return hasCode(error, 'DATABASE_UNAVAILABLE') && /^(40P01|55P03)$/.test(sqlStateOf(error.cause) ?? '');
}
