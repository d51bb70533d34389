// Too slow for CI, so Jest's usual pattern leaves it out: npm run check:cluster-and-tls
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDirectory } from '../support/scratch.js';
import { startPostgres } from '../support/servers/postgres.js';
import { startRabbitMq, startRabbitMqCluster } from '../support/servers/rabbitmq.js';
import { until } from '../support/until.js';
import { CLIENT, STEADY_LEASE_MS, WORKER } from './fleet.js';
import { expectExactRun, soleScenario } from './scenario.js';
import { fanOutOf } from './tasks.js';

const BOOT_MS = 300_000;

describe('a cluster of three RabbitMQ nodes', () => {
  let cluster;
  const servers = () => ({ amqpUrl: cluster.urls[0] });

  beforeAll(async () => (cluster = await startRabbitMqCluster(3)), BOOT_MS);
  afterAll(() => cluster.dispose());

  for (const position of [0, 1, 2]) {
    soleScenario(`ends runs right without node ${position}, which had every connection`, servers, async (fleet) => {
      fleet.leaseMs = STEADY_LEASE_MS;
      // Queues are led by the node on which they are declared, so the victim has their leaders too.
      const proxies = await Promise.all(cluster.urls.map((url) => fleet.proxy(url)));
      for (const proxy of proxies.toSpliced(position, 1)) proxy.refuse();
      const broker = { url: proxies.map(({ url }) => url) };
      const [{ queue }, ...replicas] = await Promise.all([
        fleet.start({ ...CLIENT, broker }),
        fleet.fork({ broker }),
        fleet.fork({ ...WORKER, broker }),
      ]);
      for (const proxy of proxies) proxy.restore();
      const long = await fanOutOf(queue, 'doubleAtGate').submit({ input: 4 });
      await fleet.untilStarted(4, { task: 'doubleAtGate' });
      const quick = await fanOutOf(queue, 'doubleSlowly', { args: [10] }).submit({ input: 3_000 });
      await fleet.untilStarted(200, { task: 'doubleSlowly' });

      await cluster.nodes[position].kill();
      try {
        const later = await fanOutOf(queue, 'double').submit({ input: 100 });
        await Promise.all([expectExactRun(quick, 3_000), expectExactRun(later, 100)]);
        fleet.openGate();
        await expectExactRun(long, 4);
        for (const { logs } of replicas) expect(logs()).toContainEqual(expect.stringMatching(/RabbitMQ at .* is back/));
      } finally {
        await cluster.nodes[position].start();
      }
    });
  }
});

/** Signed by itself, and good for `localhost` only. */
function createCertificate() {
  const cwd = scratchDirectory('certificate');
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -addext subjectAltName=DNS:localhost';
  execFileSync('openssl', `${request} -keyout key -out cert`.split(' '), { cwd, stdio: 'ignore' });
  return { cert: readFileSync(join(cwd, 'cert'), 'utf8'), key: readFileSync(join(cwd, 'key'), 'utf8') };
}

describe('TLS', () => {
  let tls;
  let rabbit;
  let postgres;
  const servers = () => ({ amqpUrl: rabbit.url, databaseUrl: postgres.url });
  const databaseUrl = () => postgres.url.replace('127.0.0.1', 'localhost');

  beforeAll(async () => {
    tls = createCertificate();
    [rabbit, postgres] = await Promise.all([startRabbitMq({ tls }), startPostgres({ tls })]);
  }, BOOT_MS);
  afterAll(() => Promise.all([rabbit.dispose(), postgres.dispose()]));

  soleScenario('carries a run when the certificates are trusted', servers, async (fleet) => {
    const { queue } = await fleet.start({
      broker: { url: rabbit.tlsUrl, socketOptions: { ca: [tls.cert] } },
      database: { url: databaseUrl(), ssl: { ca: tls.cert } },
    });
    await expectExactRun(await fanOutOf(queue, 'double').submit({ input: 1_000 }), 1_000);

    const sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'flexiq'";
    expect(await fleet.sql(`SELECT DISTINCT ssl FROM ${sessions}`)).toEqual([{ ssl: true }]);
    const connections = await rabbit.ctl('list_connections', '--no-table-headers', 'ssl');
    expect(connections.trim().split('\n')).toEqual(['true', 'true']);
  });

  for (const [flaw, reason, broker] of [
    ['is not trusted', /self.signed certificate/, () => ({ url: rabbit.tlsUrl })],
    [
      'names another host',
      /does not match certificate/,
      () => ({ url: rabbit.tlsUrl.replace('localhost', '127.0.0.1'), socketOptions: { ca: [tls.cert] } }),
    ],
  ] as const) {
    soleScenario(`refuses a broker whose certificate ${flaw}`, servers, async (fleet) => {
      const { logs } = await fleet.start({ broker: broker() });
      await until(() => logs.some((line) => reason.test(line)));
      expect(await rabbit.ctl('list_queues', 'name')).not.toContain(fleet.namespace);
    });
  }

  soleScenario('refuses a database whose certificate is not trusted or names another host', servers, async (fleet) => {
    const refusal = (database, reason) => expect(fleet.start({ database })).rejects.toThrow(reason);
    await Promise.all([
      refusal({ url: databaseUrl(), ssl: true }, /self.signed certificate/),
      refusal({ url: `${databaseUrl()}?sslmode=verify-full` }, /self.signed certificate/),
      refusal({ url: postgres.url, ssl: { ca: tls.cert } }, /does not match certificate/),
    ]);
  });
});
