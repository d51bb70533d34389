import { query } from '../support/servers/postgres.js';

/** What must be empty once every run has ended. */
export const OPEN_WORK = ["runs WHERE state = 'running'", 'lanes', 'dispatches', 'outbox'];

/** Counts the rows of each table, which may come with a condition, and names those that have any. */
export async function leftovers({ database, namespace }, tables) {
  const counts = tables.map((table) => `(SELECT count(*) FROM "${namespace}".${table})`);
  const [{ rows }] = await query(database.url, `SELECT ARRAY[${counts.join(', ')}]::int[] AS rows`);
  return tables.flatMap((table, at) => (rows[at] > 0 ? `${rows[at]} in ${table}` : []));
}
