import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { HOST } from '../support/servers/ports.js';

/** A loopback TCP proxy that counts connections, and can stop a process at a chosen message. */
export async function startTap(targetUrl) {
  const target = new URL(targetUrl);
  const sockets = new Set<Socket>();
  let trap;

  const server = createServer({ noDelay: true }, (client) => {
    tap.connections++;
    const upstream = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    let holding = false;
    client.on('data', (chunk) => {
      if (trap && chunk.includes(trap.text)) {
        trap.resolve();
        holding ||= trap.hold;
        trap = undefined;
      }
      if (!holding) upstream.write(chunk);
    });
    upstream.pipe(client);
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      sockets.add(socket);
      socket.on('error', () => {}).on('close', () => (sockets.delete(socket), other.end()));
    }
  });
  await once(server.listen(0, HOST), 'listening');

  const tap = {
    url: Object.assign(new URL(targetUrl), { hostname: HOST, port: (server.address() as AddressInfo).port }).href,
    connections: 0,
    /** Resolves when a client next sends `text`. */
    seen: (text) => new Promise((resolve) => (trap = { text, resolve, hold: false })),
    /** The same, and the server gets neither that nor any more of that connection. */
    holdFrom: (text) => new Promise((resolve) => (trap = { text, resolve, hold: true })),
    async close() {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), 'close');
    },
  };
  return tap;
}
