// Installs a folder's npm dependencies if any is missing: node scripts/install.mjs [FOLDER]
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const [folder = '.'] = process.argv.slice(2);
const { dependencies, devDependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
const isInstalled = (name) => existsSync(join(folder, 'node_modules', name, 'package.json'));

if (!Object.keys({ ...dependencies, ...devDependencies }).every(isInstalled)) {
  console.error('Installing dependencies...');
  // No dependency needs its scripts, and this package's own would build it, which the caller may not want.
  const command = 'npm install --include=dev --ignore-scripts --no-save --no-audit --no-fund --loglevel=error';
  process.exitCode = spawnSync(command, { cwd: folder, shell: true, stdio: ['ignore', 2, 2] }).status ?? 1;
}
