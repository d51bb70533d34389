import { tryToInstall } from '../test/support/debian.js';
import { findBinary } from '../test/support/servers/binaries.js';
import { startPostgres } from '../test/support/servers/postgres.js';
import { startRabbitMq } from '../test/support/servers/rabbitmq.js';
import { startRedis } from '../test/support/servers/redis.js';

const SERVERS = {
  DATABASE_URL: { start: startPostgres, program: 'initdb', debianPackage: 'postgresql' },
  AMQP_URL: { start: startRabbitMq, program: 'rabbitmq-server', debianPackage: 'rabbitmq-server' },
  REDIS_URL: { start: startRedis, program: 'redis-server', debianPackage: 'redis-server' },
};

/** Sets an environment variable, unless it is set, to the URL of a private server that ends with this process. */
export async function ensureServer(variable) {
  if (process.env[variable]) return process.env[variable];
  const { start, program, debianPackage } = SERVERS[variable];
  if (!findBinary(program)) tryToInstall([debianPackage]);
  return (process.env[variable] = (await start()).url);
}
