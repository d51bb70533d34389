/* istanbul ignore file -- runs from its source text, where coverage counters do not exist */
import type { PGlite, PGliteOptions } from '@electric-sql/pglite';

/**
 * `PGlite.create` for a database in memory. Most of that is initdb, so what it makes is kept for the next time.
 * It is kept in `node_modules/.cache`, where nobody can change it who could not change the code as well.
 */
export async function createFromTemplate(require: NodeJS.Require, options: PGliteOptions): Promise<PGlite> {
  const { createHash, randomUUID } = require('node:crypto') as typeof import('node:crypto');
  const fs = require('node:fs') as typeof import('node:fs');
  const path = require('node:path') as typeof import('node:path');
  const { gunzipSync, gzipSync } = require('node:zlib') as typeof import('node:zlib');
  const { PGlite } = require('@electric-sql/pglite') as typeof import('@electric-sql/pglite');

  const [modules] = /^.*[\\/]node_modules[\\/]/.exec(require.resolve('@electric-sql/pglite')) ?? [];
  if (!modules) return PGlite.create(options);
  const { version } = require(path.join(modules, '@electric-sql/pglite/package.json')) as { version: string };
  const settings = createHash('sha256').update(JSON.stringify([options.initDbStartParams, options.startParams]));
  const template = path.join(
    modules,
    '.cache/nestjs-flexiq',
    `pglite-${version}-${settings.digest('hex').slice(0, 12)}.tgz`,
  );

  try {
    return await PGlite.create({ ...options, loadDataDir: new Blob([gunzipSync(fs.readFileSync(template))]) });
  } catch {
    // There is none yet, or it is damaged, which gzip's checksum shows.
  }

  const database = await PGlite.create(options);
  // Other processes may be reading it, or writing it too.
  const draft = `${template}.${randomUUID()}`;
  try {
    fs.mkdirSync(path.dirname(template), { recursive: true });
    const files = await (await database.dumpDataDir('none')).arrayBuffer();
    fs.writeFileSync(draft, gzipSync(files, { level: 1 }));
    fs.renameSync(draft, template);
  } catch {
    // Where it cannot be kept, every start runs initdb.
    fs.rm(draft, () => {});
  }
  return database;
}
