import { migrate as applyMigrations, migrationScript, SCHEMA_VERSION } from '../../store/migrations/migrate.js';
import { readNamespace } from '../environment.js';
import { print } from '../terminal.js';

export async function migrate({ sql, from }: { sql?: boolean; from?: number }): Promise<void> {
  if (sql) return print([migrationScript(readNamespace(), from)]);
  const { withDatabase } = await import('../session.js');
  await withDatabase(async (database) => {
    const applied = await applyMigrations(database);
    print([
      ...applied.map(({ version, name }) => `Applied migration ${version} (${name}).`),
      `The schema ${database.schema} is up to date, at version ${SCHEMA_VERSION}.`,
    ]);
  });
}
