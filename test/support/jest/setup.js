import { tryToInstall } from '../debian.js';
import { compiledTree } from '../fork.js';
import { missingPackages } from '../requirements.js';
import { startPgBouncer } from '../servers/pgbouncer.js';
import { startPostgres } from '../servers/postgres.js';
import { startRabbitMq } from '../servers/rabbitmq.js';

/** Starts the servers that all test files share, unless the environment names some. */
export default async function setUp() {
  const { env } = process;
  tryToInstall(missingPackages());
  compiledTree();

  const servers = (globalThis.sharedServers = []);
  async function share(variable, start) {
    if (env[variable]) return;
    const server = await start();
    servers.push(server);
    env[variable] = server.url;
  }

  if (missingPackages(['servers']).length > 0) return;
  await Promise.all([share('FLEXIQ_TEST_DATABASE_URL', startPostgres), share('FLEXIQ_TEST_AMQP_URL', startRabbitMq)]);
  if (missingPackages(['pgbouncer']).length > 0) return;
  await share('FLEXIQ_TEST_PGBOUNCER_URL', () => startPgBouncer(env.FLEXIQ_TEST_DATABASE_URL));
}
