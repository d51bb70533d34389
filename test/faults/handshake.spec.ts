import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { onServers, startFlexiq } from '../support/apps.js';
import { dropNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';

const READY = Buffer.from('Z\0\0\0\x05I');
const TERMINATED = Buffer.from('E\0\0\0\x20SFATAL\0C57P01\0Mterminating\0\0');

describeWith('servers')('a connection that PostgreSQL ends in the chunk that completes its handshake', () => {
  it('is replaced, and does not end the process', async () => {
    const url = new URL(process.env.FLEXIQ_TEST_DATABASE_URL!);
    const [host, port] = [url.hostname, Number(url.port)];
    let doomed = 0;
    const proxy = createServer((client) => {
      const server = client.pipe(connect(port, host));
      for (const socket of [client, server]) socket.on('error', () => {});
      server.on('end', () => client.end());
      let ready = false;
      server.on('data', (chunk: Buffer) => {
        const completesHandshake = !ready && (ready = chunk.includes(READY));
        if (completesHandshake && doomed-- > 0) client.end(Buffer.concat([chunk, TERMINATED]));
        else client.write(chunk);
      });
    }).listen(0, '127.0.0.1');
    await once(proxy, 'listening');
    url.port = String((proxy.address() as AddressInfo).port);

    // Each transaction gets a connection of its own.
    const options = { ...onServers(), database: { url: url.href, extra: { maxUses: 1 } } };
    const { queue, close } = await startFlexiq(options, { double: (n) => n * 2 });
    doomed = 2;
    const run = await (await queue.enqueue('double', [21])).wait();
    await close();
    proxy.close();
    await dropNamespace(options.namespace);

    expect(doomed).toBeLessThan(0);
    expect(run).toMatchObject({ state: 'completed', result: 42 });
  });
});
