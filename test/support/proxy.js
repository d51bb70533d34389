import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { HOST } from './servers/ports.js';

const passAll = () => (chunk) => chunk;

/**
 * A loopback TCP proxy that breaks the network to the server at `targetUrl`. Connect to its `url` instead.
 * `createSieve` is called for each connection, and gives a function from what the server sends to what the client gets.
 */
export async function startProxy(targetUrl, createSieve = passAll) {
  const target = new URL(targetUrl);
  const links = new Set();
  let mode = 'forward';
  let connections = 0;
  let trap;

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    connections++;
    if (mode === 'refuse') return void client.resetAndDestroy();
    const upstream = connect({ host: target.hostname, port: Number(target.port), noDelay: true, allowHalfOpen: true });
    const link = { client, upstream, silent: mode === 'blackHole', held: false };
    links.add(link);
    relay(link, client, upstream, (chunk) => inspect(link, chunk));
    relay(link, upstream, client, createSieve());
  });

  // A silent link passes nothing on, not even that the other side has gone.
  function relay(link, from, to, sieve) {
    from.on('data', (chunk) => link.silent || to.write(sieve(chunk)));
    from.on('end', () => link.silent || to.end());
    from.on('error', () => link.silent || to.destroy());
    from.on('close', () => to.destroyed && links.delete(link));
  }

  function inspect(link, chunk) {
    if (trap && chunk.includes(trap.text)) {
      trap.spring(link);
      trap.resolve();
      trap = undefined;
    }
    return link.held ? '' : chunk;
  }

  /** Resolves when a client next sends `text`. There is one trap at a time. */
  const setTrap = (text, spring) => new Promise((resolve) => (trap = { text, spring, resolve }));

  function hangUp(link) {
    link.silent = true;
    link.client.destroy();
    // The chunk that sprang the trap has yet to be written.
    process.nextTick(() => link.upstream.end());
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
    /** How many have been tried so far. */
    get connections() {
      return connections;
    },
    url: Object.assign(new URL(targetUrl), { hostname: HOST, port }).href,
    /** Closes the open connections. New ones work. */
    cut,
    /** Closes the next connection whose client sends `text`: the server gets it, and the client never hears back. */
    cutAfter: (text) => setTrap(text, hangUp),
    /** Resolves when a client next sends `text`. */
    seen: (text) => setTrap(text, () => {}),
    /** The same, and the server gets neither that nor any more of that connection, until it closes. */
    holdFrom: (text) => setTrap(text, (link) => (link.held = true)),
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
