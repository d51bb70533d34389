import pg from 'pg';
import { freePort, HOST } from './ports.js';
import { createSandbox } from './sandbox.js';
import { startServer } from './server.js';

/** A private PostgreSQL with its default durability. `tls` is `{ cert, key }`, as PEM text. */
export async function startPostgres({ tls } = {}) {
  const sandbox = createSandbox('postgres', { refusesRoot: true });
  const port = await freePort();
  const url = `postgres://postgres@${HOST}:${port}/postgres`;
  const settings = {
    port,
    listen_addresses: HOST,
    unix_socket_directories: '',
    max_connections: 300,
    // In the data folder rather than /dev/shm, where a killed server would leave it.
    dynamic_shared_memory_type: 'mmap',
    ...(tls && {
      ssl: 'on',
      ssl_cert_file: sandbox.write('cert.pem', tls.cert),
      ssl_key_file: sandbox.write('key.pem', tls.key),
    }),
  };
  const flags = Object.entries(settings).map(([key, value]) => `--${key}=${value}`);

  const server = await startServer(sandbox, {
    prepare: () =>
      sandbox.run('initdb', '-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'),
    command: ['postgres', '-D', 'data', ...flags],
    probe: () => query(url, 'SELECT 1'),
    // SIGTERM would wait for every client to leave.
    stopSignal: 'SIGINT',
    abortSignal: 'SIGQUIT',
  });
  return { ...server, url, port, query: (sql, values) => query(url, sql, values) };
}

/** Runs one statement on a connection of its own, and resolves to its rows. */
export async function query(url, sql, values) {
  const client = new pg.Client(url);
  // A lost connection also rejects the call in progress.
  client.on('error', () => {});
  await client.connect();
  try {
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}
