import { fileURLToPath } from 'node:url';
import { createSandbox } from '../support/servers/sandbox.js';

const file = fileURLToPath(new URL('../../docker-compose.yml', import.meta.url));

describe('docker-compose.yml', () => {
  let services: Record<string, any>;

  beforeAll(async () => {
    const config = await createSandbox('compose').run('docker-compose', '--file', file, 'config', '--format', 'json');
    ({ services } = JSON.parse(config));
  });

  it('gives every service a health check', () => {
    const checked = Object.keys(services).filter((name) => services[name].healthcheck);

    expect(checked.sort()).toEqual(['postgres', 'rabbitmq', 'tracker', 'worker']);
  });

  it('publishes ports on loopback only, and none that would stop workers from scaling', () => {
    const published = Object.entries(services).flatMap(([name, { ports = [] }]) =>
      ports.map((port) => `${name} ${port.host_ip}:${port.published}`),
    );

    expect(new Set(published)).toEqual(
      new Set(['postgres 127.0.0.1:5432', 'rabbitmq 127.0.0.1:5672', 'tracker 127.0.0.1:3000']),
    );
  });

  it('gives the replicas the credentials that the servers are created with', () => {
    const { POSTGRES_USER, POSTGRES_PASSWORD } = services.postgres.environment;
    const { RABBITMQ_DEFAULT_USER, RABBITMQ_DEFAULT_PASS } = services.rabbitmq.environment;

    for (const ROLE of ['tracker', 'worker']) {
      expect(services[ROLE].environment).toEqual({
        ROLE,
        DATABASE_URL: `postgres://${POSTGRES_USER}:${POSTGRES_PASSWORD}@postgres:5432/${POSTGRES_USER}`,
        AMQP_URL: `amqp://${RABBITMQ_DEFAULT_USER}:${RABBITMQ_DEFAULT_PASS}@rabbitmq:5672`,
      });
    }
  });
});
