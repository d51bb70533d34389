import pg from 'pg';
import { openEmbeddedDatabase } from '../../src/engine/embedded/database.js';

// Opens DIRECTORY, then runs each statement that it is sent, until it is sent `close`.
try {
  const database = await openEmbeddedDatabase({ directory: process.env.DIRECTORY });
  const pool = new pg.Pool(database.poolOptions);
  process.on('message', async (sql: string) => {
    if (sql !== 'close') return process.send((await pool.query(sql)).command);
    await pool.end();
    await database.close();
    process.disconnect();
  });
  process.send('open');
} catch (error) {
  process.send(error.code, () => process.disconnect());
}
