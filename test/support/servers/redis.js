import { mkdir } from 'node:fs/promises';
import { freePort, HOST, knock } from './ports.js';
import { createSandbox } from './sandbox.js';
import { startServer } from './server.js';

/** A private Redis with its append-only file on, for the benchmark's peers. */
export async function startRedis() {
  const sandbox = createSandbox('redis');
  const port = await freePort();
  const server = await startServer(sandbox, {
    prepare: () => mkdir(sandbox.path('data')),
    command: [
      'redis-server',
      '--bind',
      HOST,
      '--port',
      String(port),
      '--dir',
      'data',
      '--appendonly',
      'yes',
      '--save',
      '',
    ],
    probe: () => knock(port),
  });
  return { ...server, port, url: `redis://${HOST}:${port}` };
}
