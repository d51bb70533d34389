import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { afterExit } from '../scratch.js';
import { until } from '../until.js';

const PATIENCE = { timeoutMs: 120_000, intervalMs: 50 };

/**
 * Starts a server and gives the controls that all of them share. It ends with this process at the latest.
 *
 * `command` is the program and its arguments; `probe` rejects until the server takes clients; `prepare` fills the
 * sandbox's `data` folder; `stopSignal` asks for a clean shutdown and `abortSignal` for the quickest tidy one.
 */
export async function startServer(
  sandbox,
  { command, probe, prepare = async () => {}, stopSignal = 'SIGTERM', abortSignal = 'SIGKILL' },
) {
  let child;
  const isRunning = () => child !== undefined && child.exitCode === null && child.signalCode === null;

  async function start() {
    if (isRunning()) return;
    child = sandbox.spawn(...command);
    const guard = afterExit('kill -s "$1" "$2"', abortSignal.replace('SIG', ''), String(child.pid));
    child.once('exit', guard.cancel);
    await until(isReady, { ...PATIENCE, what: `${sandbox.name} to start` });
  }

  function isReady() {
    if (!isRunning()) throw new Error(`${sandbox.name} did not start:\n${sandbox.log().slice(-4000)}`);
    return probe().then(
      () => true,
      () => false,
    );
  }

  async function end(signal) {
    if (!isRunning()) return;
    if (signal === 'SIGKILL') killWithChildren(child);
    else child.kill(signal);
    await until(() => !isRunning(), { ...PATIENCE, what: `${sandbox.name} to stop` });
  }

  const remove = (path) => rmSync(path, { recursive: true, force: true, maxRetries: 5 });

  await prepare();
  await start();

  return {
    directory: sandbox.directory,
    log: sandbox.log,
    /** Starts it again, on the same port and data. */
    start,
    /** A clean shutdown. */
    stop: () => end(stopSignal),
    /** A crash. */
    kill: () => end('SIGKILL'),
    async restart() {
      await end(stopSignal);
      await start();
    },
    /** Brings it back on the same port with no data. */
    async wipe() {
      await end(abortSignal);
      remove(sandbox.path('data'));
      await prepare();
      await start();
    },
    /** Ends it for good and removes its files. */
    async dispose() {
      await end(abortSignal);
      remove(sandbox.directory);
    },
  };
}

/** PostgreSQL's backends leave its process group, and would finish their statements after it died. */
function killWithChildren(parent) {
  parent.kill('SIGSTOP');
  const { stdout } = spawnSync('pgrep', ['-P', String(parent.pid)], { encoding: 'utf8' });
  for (const pid of stdout?.match(/\d+/g) ?? []) process.kill(Number(pid), 'SIGKILL');
  parent.kill('SIGKILL');
}
