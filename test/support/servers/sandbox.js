import { execFile, execFileSync, spawn } from 'node:child_process';
import { chownSync, closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { scratchDirectory } from '../scratch.js';
import { findBinary, searchPath } from './binaries.js';

const nobody = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));

/** A server's own directory, user and environment. Nothing of the caller's environment reaches the server. */
export function createSandbox(name, { refusesRoot = false } = {}) {
  const directory = scratchDirectory(name);
  const user = refusesRoot && process.getuid() === 0 ? { uid: nobody('-u'), gid: nobody('-g') } : undefined;
  const options = { ...user, cwd: directory, env: { PATH: searchPath(), HOME: directory, LANG: 'C.UTF-8' } };
  const path = (file) => join(directory, file);
  const own = (file) => user && chownSync(file, user.uid, user.gid);
  own(directory);

  return {
    name,
    directory,
    path,
    env: options.env,
    log: () => readFileSync(path('output.log'), 'utf8'),

    /** Writes a file that only the server can read, as keys and cookies must be, and returns its path. */
    write(file, content) {
      writeFileSync(path(file), content, { mode: 0o600 });
      own(path(file));
      return path(file);
    },

    /** Runs a program to its end, and resolves to its output. */
    async run(program, ...args) {
      return (await promisify(execFile)(locate(program), args, options)).stdout;
    },

    /** Starts a program that does not hold this process open, and that Ctrl-C does not reach. */
    spawn(program, ...args) {
      const log = openSync(path('output.log'), 'a');
      const child = spawn(locate(program), args, { ...options, detached: true, stdio: ['ignore', log, log] });
      closeSync(log);
      child.unref();
      return child;
    },
  };
}

function locate(program) {
  const path = findBinary(program);
  if (!path) throw new Error(`"${program}" is not installed. Install it, or set FLEXIQ_TEST_BIN to a prefix with it.`);
  return path;
}

/** Settings as `key = value` lines, which PgBouncer and RabbitMQ both read. */
export const settingLines = (settings) =>
  Object.entries(settings)
    .map(([key, value]) => `${key} = ${value}\n`)
    .join('');
