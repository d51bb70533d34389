import type { PoolConfig } from 'pg';
import { FlexiqError, messageOf } from '../../base/errors.js';
import { claimDirectory } from './directory.js';
import { SessionSocket } from './session-socket.js';
import { DatabaseThread } from './thread.js';

export interface EmbeddedDatabase {
  /** Makes a `pg` pool use the database. There is one session: a second pool waits until the first has ended. */
  poolOptions: PoolConfig;
  /** End the pool first; a client that is still connected gets a connection error. Safe to repeat. */
  close(): Promise<void>;
}

/** Starts PostgreSQL inside this process: PGlite, in a thread so that queries do not block the event loop. */
export async function openEmbeddedDatabase(
  location: { directory: string } | { memory: true },
): Promise<EmbeddedDatabase> {
  const directory = 'directory' in location ? await claimDirectory(location.directory) : undefined;
  const thread = new DatabaseThread({ dataDirectory: directory?.data });
  const close = async () => {
    await thread.close();
    await directory?.release();
  };

  try {
    await thread.started;
    await directory?.markStarted();
  } catch (error) {
    await close();
    const place = directory ? `"${directory.data}"` : 'a database in memory';
    throw new FlexiqError('DATABASE_UNAVAILABLE', `Could not open ${place}. ${messageOf(error)}`, { cause: error });
  }

  return {
    poolOptions: {
      stream: () => new SessionSocket(thread),
      max: 1,
      idleTimeoutMillis: 0,
      // Spelled out so that the PG* variables, which are meant for another database, do not apply.
      host: 'embedded',
      user: 'postgres',
      database: 'postgres',
      ssl: false,
    },
    close,
  };
}
