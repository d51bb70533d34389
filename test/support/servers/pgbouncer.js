import pg from 'pg';
import { freePort, HOST, knock } from './ports.js';
import { createSandbox, settingLines } from './sandbox.js';
import { startServer } from './server.js';

/** A private PgBouncer in transaction mode, in front of every database of the server at `databaseUrl`. */
export async function startPgBouncer(databaseUrl) {
  const sandbox = createSandbox('pgbouncer', { refusesRoot: true });
  const port = await freePort();
  const target = new pg.Client(databaseUrl);
  const password = target.password ? ` password='${target.password.replaceAll("'", "''")}'` : '';
  const databases = { '*': `host=${target.host} port=${target.port} user=${target.user}${password}` };
  const settings = {
    listen_addr: HOST,
    listen_port: port,
    unix_socket_dir: '',
    auth_type: 'any',
    pool_mode: 'transaction',
    max_client_conn: 500,
  };
  const ini = `[databases]\n${settingLines(databases)}[pgbouncer]\n${settingLines(settings)}`;

  const server = await startServer(sandbox, {
    command: ['pgbouncer', sandbox.write('pgbouncer.ini', ini)],
    probe: () => knock(port),
    // Newer versions take SIGTERM as "wait for every client to leave".
    stopSignal: 'SIGQUIT',
  });
  return { ...server, port, url: `postgres://${target.user}@${HOST}:${port}/${target.database}` };
}
