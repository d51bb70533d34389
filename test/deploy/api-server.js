import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { freePort, HOST, knock } from '../support/servers/ports.js';
import { createSandbox } from '../support/servers/sandbox.js';
import { startServer } from '../support/servers/server.js';

/** A private kube-apiserver on loopback. It validates and admits objects; with no controller or node, it runs none. */
export async function startApiServer() {
  const etcd = await startEtcd();
  const sandbox = createSandbox('kube-apiserver');
  const [port, token] = [await freePort(), randomUUID()];
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const key = sandbox.write('key.pem', privateKey.export({ type: 'pkcs1', format: 'pem' }));

  // The sandbox has its own HOME and environment, so kubectl cannot find the user's clusters.
  const connection = flags({ server: `https://${HOST}:${port}`, token, 'certificate-authority': 'apiserver.crt' });
  const kubectl = (...args) => sandbox.run('kubectl', ...connection, '--warnings-as-errors', ...args);

  const settings = {
    'etcd-servers': etcd.url,
    'bind-address': HOST,
    'advertise-address': HOST,
    // Publishing its own endpoint is what would rule out a loopback address.
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'cert-dir': '.',
    'token-auth-file': sandbox.write('tokens.csv', `${token},admin,admin,system:masters\n`),
    'authorization-mode': 'RBAC',
    'service-cluster-ip-range': '10.96.0.0/24',
    'service-account-issuer': `https://${HOST}:${port}`,
    'service-account-key-file': key,
    'service-account-signing-key-file': key,
  };
  const server = await startServer(sandbox, {
    command: ['kube-apiserver', ...flags(settings)],
    probe: () => knock(port).then(() => kubectl('get', '--raw', '/readyz')),
  });

  return {
    kubectl,
    apply(items, ...args) {
      const file = sandbox.write('objects.json', JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
      return kubectl('apply', '--validate=strict', '--filename', file, ...args);
    },
    dispose: () => Promise.all([server.dispose(), etcd.dispose()]),
  };
}

async function startEtcd() {
  const port = await freePort();
  const [url, peerUrl] = [port, await freePort()].map((one) => `http://${HOST}:${one}`);
  const settings = {
    'data-dir': 'data',
    'listen-client-urls': url,
    'advertise-client-urls': url,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
  };
  const command = ['etcd', ...flags(settings)];
  return { ...(await startServer(createSandbox('etcd'), { command, probe: () => knock(port) })), url };
}

const flags = (settings) => Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
