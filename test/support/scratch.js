import { spawn } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/**
 * Runs a shell script when this process ends, unless it is cancelled. A separate shell waits for its
 * input to close, so this works after Ctrl-C and SIGKILL too, which no exit handler would see.
 */
export function afterExit(script, ...args) {
  const shell = spawn('sh', ['-c', `read -r _ || { ${script}; }`, 'sh', ...args], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.unref();
  shell.stdin.unref();
  return { cancel: () => void shell.stdin.end('\n') };
}

/** A new temporary directory, which is removed when this process ends. */
export function scratchDirectory(name) {
  const directory = mkdtempSync(join(tmpdir(), `flexiq-${name}-`));
  // The second pass takes what a server wrote while it was dying.
  afterExit('rm -rf "$1"; sleep 1; rm -rf "$1"', directory);
  return directory;
}
