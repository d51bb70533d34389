// Takes one sample: an engine on a workload, in a fresh process and a fresh database.
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { pathToFileURL } from 'node:url';
import { query } from '../test/support/servers/postgres.js';

/** Resolves to `{ value, peakRssMb }`, or to nothing if the engine failed or ran out of time. */
export function takeSample(engine, workload, timeoutMs) {
  return inFreshDatabase(async (env) => {
    const child = fork(new URL('measure.mjs', import.meta.url), [engineUrl(engine), workload], {
      env: { ...process.env, ...env },
      // Standard output is kept for the results.
      stdio: ['ignore', process.stderr, 'inherit', 'ipc'],
      timeout: timeoutMs,
      killSignal: 'SIGKILL',
    });
    let sample;
    child.on('message', (message) => (sample = message));
    await once(child, 'close');
    return sample;
  });
}

export const engineUrl = (engine) =>
  engine.includes('/') ? pathToFileURL(engine) : new URL(`engines/${engine}.mjs`, import.meta.url);

async function inFreshDatabase(work) {
  const server = process.env.DATABASE_URL;
  const name = `bench_${randomUUID().slice(0, 8)}`;
  await query(server, `CREATE DATABASE ${name}`);
  try {
    return await work({ DATABASE_URL: Object.assign(new URL(server), { pathname: name }).href, BENCH_NAMESPACE: name });
  } finally {
    await query(server, `DROP DATABASE ${name} WITH (FORCE)`);
  }
}
