import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createFromTemplate } from '../../src/engine/embedded/thread-template.js';

// Starts a database as if PGlite were installed in MODULES, and tells which run of initdb it came from.
const require = createRequire(import.meta.url);
const resolve = (name) => join(process.env.MODULES, name, 'index.js');
const database = await createFromTemplate(Object.assign(require, { resolve }), {
  initDbStartParams: ['--wal-segsize=1'],
});
// This fails if an earlier user's table has got into the template.
await database.exec('CREATE TABLE own ()');
const { rows } = await database.query('SELECT system_identifier::text AS origin FROM pg_control_system()');
process.send(rows[0].origin, () => process.exit());
