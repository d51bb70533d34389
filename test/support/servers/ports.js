import { randomInt } from 'node:crypto';
import { connect, createServer } from 'node:net';

export const HOST = '127.0.0.1';

/** Below the ephemeral range, so that no outgoing connection takes the port while its server is down. */
export async function freePort() {
  for (;;) {
    const port = randomInt(10_000, 32_000);
    if (await canListen(port)) return port;
  }
}

function canListen(port) {
  return new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false));
    server.listen(port, HOST, () => server.close(() => resolve(true)));
  });
}

/** Resolves if something listens on the port, and rejects if not. */
export function knock(port) {
  return new Promise((resolve, reject) => {
    const socket = connect(port, HOST, () => resolve(socket.destroy())).on('error', reject);
  });
}
