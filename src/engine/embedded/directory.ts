import { existsSync } from 'node:fs';
import { mkdir, open, readdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { FlexiqError, hasCode, messageOf } from '../../base/errors.js';
import { LOCK_PREFIX, lockDirectory } from './lock.js';

const DATA = 'flexiq-data';
/** Present until the data is complete on disk. Only while it is may the data be thrown away. */
const UNFINISHED = 'flexiq-unfinished';
/** What an otherwise empty directory may hold: a new volume has `lost+found`. */
const HARMLESS = new Set([UNFINISHED, '.gitignore', '.gitkeep', '.DS_Store', 'lost+found']);

export interface DatabaseDirectory {
  /** Where PostgreSQL keeps its files. */
  data: string;
  /** To be called once PostgreSQL has started, before anything is stored. */
  markStarted(): Promise<void>;
  release(): Promise<void>;
}

/** Creates the directory if need be, locks it, and clears away a first start that was cut short. */
export async function claimDirectory(path: string): Promise<DatabaseDirectory> {
  const directory = resolve(path);
  const data = join(directory, DATA);
  const unfinished = join(directory, UNFINISHED);
  let release: (() => Promise<void>) | undefined;
  try {
    await createOrCheck(directory);
    release = await lockDirectory(directory);
    const fresh = existsSync(unfinished) || !existsSync(data);
    if (fresh) {
      await writeFile(unfinished, '');
      await sync(directory, 'directory');
      await rm(data, { recursive: true, force: true });
      await mkdir(data, { mode: 0o700 });
    }
    const markStarted = async () => {
      if (!fresh) return;
      // PGlite writes a new database's files without syncing them.
      await syncTree(data);
      await rm(unfinished);
      await sync(directory, 'directory');
    };
    return { data, markStarted, release };
  } catch (error) {
    await release?.();
    if (hasCode(error, 'DIRECTORY_LOCKED')) throw error;
    throw new FlexiqError(
      'INVALID_OPTIONS',
      `The embedded engine cannot use "${directory}": ${explain(error)}. ` +
        `Set "embedded.directory" to a new or empty directory that this user can write to.`,
      { cause: error },
    );
  }
}

async function createOrCheck(directory: string): Promise<void> {
  if (await mkdir(directory, { recursive: true, mode: 0o700 })) {
    return writeFile(join(directory, '.gitignore'), '*\n');
  }
  const names = await readdir(directory);
  const unrelated = names.find((name) => !HARMLESS.has(name) && !name.startsWith(LOCK_PREFIX));
  if (unrelated && !names.includes(DATA)) throw new Error(`it holds other files, such as "${unrelated}"`);
}

function explain(error: unknown): string {
  const { code = '' } = error as NodeJS.ErrnoException;
  if (code === 'EEXIST') return 'it is a file';
  if (code === 'ENOTDIR') return 'part of that path is a file';
  return ['EACCES', 'EPERM', 'EROFS'].includes(code) ? `it is not writable (${code})` : messageOf(error);
}

async function syncTree(directory: string): Promise<void> {
  const entries = await readdir(directory, { withFileTypes: true });
  await Promise.all(entries.filter((entry) => entry.isFile()).map(({ name }) => sync(join(directory, name), 'file')));
  for (const entry of entries) if (entry.isDirectory()) await syncTree(join(directory, entry.name));
  await sync(directory, 'directory');
}

async function sync(path: string, kind: 'file' | 'directory'): Promise<void> {
  // Windows syncs only what is open for writing, which a directory cannot be.
  if (kind === 'directory' && process.platform === 'win32') return;
  const handle = await open(path, kind === 'file' ? 'r+' : 'r');
  await handle.sync().finally(() => handle.close());
}
