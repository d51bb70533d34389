import { createHash, randomBytes } from 'node:crypto';
import { readdir, readFile, readlink, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { FlexiqError } from '../../base/errors.js';

export const LOCK_PREFIX = 'flexiq-lock.';

const TRIES = 6;
const MAX_BACKOFF_MS = 60;
const TOUCH_MS = 1_000;
const ABANDONED_MS = 5_000;

/** A process's claim to a directory. All of it is in the file's name, so that none is ever seen half written. */
interface Claim {
  path: string;
  pid: number;
  /** Where the PID means something: one boot of one machine, and one container. */
  scope: string;
  /** Tells the process from a later one with its PID. Empty where the system does not say. */
  startedAt: string;
}

/**
 * Locks a directory, and resolves to what unlocks it. Each contender writes a claim of its own and then looks for
 * others, so of two at least one sees the other; no name is used twice, so removing a dead claim harms no live one.
 */
export async function lockDirectory(directory: string): Promise<() => Promise<void>> {
  const identity = [process.pid, await currentScope(), await startTimeOf(process.pid)];
  for (let tried = 1; ; tried++) {
    const name = LOCK_PREFIX + [...identity, randomBytes(6).toString('hex')].join('.');
    const own = parseClaim(directory, name);
    const release = await stake(own);
    const rival = await findRival(directory, own).catch(async (error: unknown) => {
      await release();
      throw error;
    });
    if (!rival) return release;
    await release();
    if (tried === TRIES || rival.scope !== own.scope) throw lockedError(directory, rival, own);
    // The rival may be another contender, which is stepping back too.
    await sleep(Math.random() * MAX_BACKOFF_MS);
  }
}

async function stake({ path }: Claim): Promise<() => Promise<void>> {
  await writeFile(path, '');
  const touching = setInterval(() => void utimes(path, new Date(), new Date()).catch(() => {}), TOUCH_MS).unref();
  return () => {
    clearInterval(touching);
    return rm(path, { force: true });
  };
}

async function findRival(directory: string, own: Claim): Promise<Claim | undefined> {
  for (const name of await readdir(directory)) {
    const claim = parseClaim(directory, name);
    if (!name.startsWith(LOCK_PREFIX) || claim.path === own.path) continue;
    if (await (claim.scope === own.scope ? isRunning(claim) : isBeingTouched(claim))) return claim;
    await rm(claim.path, { force: true });
  }
  return undefined;
}

function parseClaim(directory: string, name: string): Claim {
  const [pid, scope = '', startedAt = ''] = name.slice(LOCK_PREFIX.length).split('.');
  return { path: join(directory, name), pid: Number(pid), scope, startedAt };
}

async function isRunning({ pid, startedAt }: Claim): Promise<boolean> {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ESRCH') return false;
  }
  const actual = await startTimeOf(pid);
  return actual === '' || actual === startedAt;
}

/** A PID from another container says nothing here, so only its holder's touches show that it lives. */
async function isBeingTouched({ path }: Claim): Promise<boolean> {
  const touchedAt = async () => (await stat(path).catch(() => undefined))?.mtimeMs;
  const first = await touchedAt();
  if (first === undefined) return false;
  const deadline = Math.min(first, Date.now()) + ABANDONED_MS;
  while (Date.now() < deadline) {
    await sleep(TOUCH_MS / 10);
    const latest = await touchedAt();
    if (latest !== first) return latest !== undefined;
  }
  return false;
}

async function currentScope(): Promise<string> {
  const parts = await Promise.all([readFile('/proc/sys/kernel/random/boot_id'), readlink('/proc/self/ns/pid')]).catch(
    () => [hostname()],
  );
  return createHash('sha256').update(parts.join()).digest('hex').slice(0, 12);
}

async function startTimeOf(pid: number): Promise<string> {
  const status = await readFile(`/proc/${pid}/stat`, 'utf8').catch(() => '');
  // The fields after the command's name, which may hold spaces: see proc_pid_stat(5).
  const fields = status.slice(status.lastIndexOf(')') + 2).split(' ');
  return fields[0] === 'Z' ? 'ended' : (fields[19] ?? '');
}

function lockedError(directory: string, rival: Claim, own: Claim): FlexiqError {
  let holder = `process ${rival.pid}`;
  if (rival.scope !== own.scope) holder += ' of another container or machine';
  else if (rival.pid === own.pid) holder = `another app in this process (${rival.pid})`;
  return new FlexiqError(
    'DIRECTORY_LOCKED',
    `The directory "${directory}" is in use by ${holder}, and the embedded engine serves one app at a time. ` +
      `Stop that one, or give this one its own "embedded.directory", or set "broker" and "database" to share work. ` +
      `If that process is not a Flexiq app, delete "${rival.path}".`,
  );
}
