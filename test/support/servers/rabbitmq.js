import { randomUUID } from 'node:crypto';
import { connect } from 'amqplib';
import { freePort, HOST, knock } from './ports.js';
import { createSandbox, settingLines } from './sandbox.js';
import { startServer } from './server.js';

// Erlang's schedulers spin while idle, which starves everything else on a small machine.
const NO_BUSY_WAIT = '+sbwt none +sbwtdcpu none +sbwtdio none';
const LOOPBACK_ONLY = '-kernel inet_dist_use_interface {127,0,0,1}';

/** A private RabbitMQ. `tls` is `{ cert, key }`, as PEM text, and adds a listener at `tlsUrl`. */
export async function startRabbitMq(options) {
  const { nodes, dispose } = await startRabbitMqCluster(1, options);
  return { ...nodes[0], dispose };
}

/** `size` nodes in one cluster, each with the controls and options of `startRabbitMq`. */
export async function startRabbitMqCluster(size, options = {}) {
  const epmd = await startEpmd();
  const cookie = randomUUID();
  const names = Array.from({ length: size }, (_, index) => `rabbit${index}@localhost`);
  const nodes = await Promise.all(names.map((name) => startNode({ name, cookie, epmdPort: epmd.port }, options)));
  for (const node of nodes.slice(1)) {
    await node.ctl('stop_app');
    await node.ctl('join_cluster', names[0]);
    await node.ctl('start_app');
  }
  return {
    nodes,
    urls: nodes.map((node) => node.url),
    async dispose() {
      await Promise.all([...nodes, epmd].map((server) => server.dispose()));
    },
  };
}

/** Erlang's name server. Left to itself, a node starts one that outlives it. */
async function startEpmd() {
  const port = await freePort();
  const command = ['epmd', '-address', HOST, '-port', String(port)];
  return { ...(await startServer(createSandbox('epmd'), { command, probe: () => knock(port) })), port };
}

async function startNode({ name, cookie, epmdPort }, { tls }) {
  const sandbox = createSandbox('rabbitmq');
  const [port, tlsPort, nodePort] = await Promise.all([freePort(), freePort(), freePort()]);
  const url = `amqp://guest:guest@${HOST}:${port}`;
  const settings = {
    'listeners.tcp.1': `${HOST}:${port}`,
    ...(tls && {
      'listeners.ssl.1': `${HOST}:${tlsPort}`,
      'ssl_options.certfile': sandbox.write('cert.pem', tls.cert),
      'ssl_options.keyfile': sandbox.write('key.pem', tls.key),
      'ssl_options.verify': 'verify_none',
    }),
  };
  sandbox.write('.erlang.cookie', cookie);
  Object.assign(sandbox.env, {
    ERL_EPMD_ADDRESS: HOST,
    ERL_EPMD_PORT: epmdPort,
    RABBITMQ_NODENAME: name,
    RABBITMQ_DIST_PORT: nodePort,
    RABBITMQ_CONF_ENV_FILE: sandbox.write('rabbitmq-env.conf', ''),
    RABBITMQ_CONFIG_FILE: sandbox.write('rabbitmq.conf', settingLines(settings)),
    RABBITMQ_ADVANCED_CONFIG_FILE: sandbox.write('advanced.config', '[].'),
    RABBITMQ_ENABLED_PLUGINS_FILE: sandbox.write('enabled_plugins', '[].'),
    RABBITMQ_MNESIA_BASE: sandbox.path('data'),
    RABBITMQ_LOG_BASE: sandbox.directory,
    RABBITMQ_LOGS: '-',
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: `${NO_BUSY_WAIT} ${LOOPBACK_ONLY}`,
    RABBITMQ_CTL_ERL_ARGS: `${NO_BUSY_WAIT} ${LOOPBACK_ONLY}`,
    // Makes the start script become the server rather than its parent, so that signals reach the server itself.
    RUNNING_UNDER_SYSTEMD: 'true',
  });

  const server = await startServer(sandbox, {
    command: ['rabbitmq-server'],
    probe: async () => (await connect(url)).close(),
  });
  return {
    ...server,
    name,
    url,
    port,
    tlsUrl: tls && `amqps://guest:guest@localhost:${tlsPort}`,
    /** Runs `rabbitmqctl`, and resolves to its output. */
    ctl: (...args) => sandbox.run('rabbitmqctl', '--quiet', ...args.map(String)),
  };
}
