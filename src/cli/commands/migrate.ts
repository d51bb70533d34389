import { migrate as applyMigrations, migrationScript, SCHEMA_VERSION } from '../../store/migrations/migrate.js';
import { readNamespace } from '../environment.js';
import { print, printJson } from '../terminal.js';

export async function migrate({ sql, from, json }: { sql?: boolean; from?: number; json?: boolean }): Promise<void> {
  if (from && from > SCHEMA_VERSION) {
    throw new Error(`--from is ${from}, but the last version that this release knows is ${SCHEMA_VERSION}.`);
  }
  if (sql) return print([migrationScript(readNamespace(), from)]);
  const { withDatabase } = await import('../session.js');
  await withDatabase(async (database) => {
    const applied = (await applyMigrations(database)).map(({ version, name }) => ({ version, name }));
    if (json) return printJson({ version: SCHEMA_VERSION, applied });
    print([
      ...applied.map(({ version, name }) => `Applied migration ${version} (${name}).`),
      `The schema ${database.schema} is up to date, at version ${SCHEMA_VERSION}.`,
    ]);
  });
}
