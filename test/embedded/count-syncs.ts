import fs from 'node:fs';
import { createRequire } from 'node:module';
import { startPGlite } from '../../src/engine/embedded/thread-pglite.js';

// Tells how often one commit syncs a file to the disk.
let syncs = 0;
const watchedFs = { ...fs, fdatasyncSync: (fd) => (syncs++, fs.fdatasyncSync(fd)) };
const require = createRequire(import.meta.url);
const load = (name) => (name === 'node:fs' ? watchedFs : require(name));
const database = await startPGlite(load, process.env.DATA, () => process.exit(1));
syncs = 0;
await database.exec('INSERT INTO runs VALUES (3)');
process.send(syncs, () => process.exit());
