import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { HOST } from './servers/ports.js';

/** A loopback TCP proxy that breaks the network to the server at `targetUrl`. Connect to its `url` instead. */
export async function startProxy(targetUrl) {
  const target = new URL(targetUrl);
  const links = new Set();
  let mode = 'forward';
  let trap;

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    if (mode === 'refuse') return void client.resetAndDestroy();
    const upstream = connect({ host: target.hostname, port: Number(target.port), noDelay: true, allowHalfOpen: true });
    const link = { client, upstream, silent: mode === 'blackHole' };
    links.add(link);
    relay(link, client, upstream);
    relay(link, upstream, client);
    client.on('data', (chunk) => springTrap(link, chunk));
  });

  // A silent link passes nothing on, not even that the other side has gone.
  function relay(link, from, to) {
    from.on('data', (chunk) => link.silent || to.write(chunk));
    from.on('end', () => link.silent || to.end());
    from.on('error', () => link.silent || to.destroy());
    from.on('close', () => to.destroyed && links.delete(link));
  }

  function springTrap(link, chunk) {
    if (link.silent || !trap || !chunk.includes(trap.text)) return;
    link.silent = true;
    link.client.destroy();
    link.upstream.end();
    trap.resolve();
    trap = undefined;
  }

  function cut() {
    for (const { client, upstream } of links) {
      client.destroy();
      upstream.destroy();
    }
  }

  function silence() {
    for (const link of links) link.silent = true;
  }

  await once(server.listen(0, HOST), 'listening');
  const { port } = server.address();

  return {
    port,
    url: Object.assign(new URL(targetUrl), { hostname: HOST, port }).href,
    /** Closes the open connections. New ones work. */
    cut,
    /** Closes the next connection whose client sends `text`: the server gets it, and the client never hears back. */
    cutAfter: (text) => new Promise((resolve) => (trap = { text, resolve })),
    /** The open connections lose everything from now on, without closing. New ones work. */
    silence,
    /** Closes the open connections, and resets new ones until `restore()`. */
    refuse() {
      mode = 'refuse';
      cut();
    },
    /** Silences the open connections, and new ones until `restore()`. */
    blackHole() {
      mode = 'blackHole';
      silence();
    },
    /** New connections work again. Silenced ones stay silent, as they have lost bytes. */
    restore() {
      mode = 'forward';
    },
    async close() {
      const closed = once(server.close(), 'close');
      cut();
      await closed;
    },
  };
}
