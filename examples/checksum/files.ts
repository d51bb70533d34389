import type { Dirent } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, posix } from 'node:path';

// `.flexiq` is where the embedded engine keeps this example's own state.
const SKIPPED = new Set(['.git', 'node_modules', '.flexiq']);

/** The regular files under a folder, as sorted relative paths. Symbolic links are not followed. */
export async function listFiles(folder: string): Promise<string[]> {
  const files: string[] = [];

  async function visit(parent: string, entries: Dirent[]): Promise<void> {
    for (const entry of entries) {
      if (SKIPPED.has(entry.name)) continue;
      const path = posix.join(parent, entry.name);
      if (entry.isFile()) files.push(path);
      if (!entry.isDirectory()) continue;
      const children = await readdir(join(folder, path), { withFileTypes: true }).catch(() => undefined);
      // A folder that cannot be listed stays in the list, so that it is reported with the unreadable files.
      if (children) await visit(path, children);
      else files.push(path);
    }
  }

  await visit('', await readdir(folder, { withFileTypes: true }));
  return files.sort();
}
