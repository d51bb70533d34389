import { once } from 'node:events';
import { existsSync } from 'node:fs';
import pg from 'pg';
import { forkScript } from './fork.js';
import { startProxy } from './proxy.js';
import { describeWith } from './requirements.js';
import { knock } from './servers/ports.js';
import { query, startPostgres } from './servers/postgres.js';
import { until } from './until.js';

// The fault tests prove nothing unless the faults are real.
describeWith('private servers')('the tools that cause faults', () => {
  let postgres;
  let proxy;

  beforeAll(async () => (postgres = await startPostgres()));
  afterAll(() => postgres.dispose());
  beforeEach(async () => (proxy = await startProxy(postgres.url)));
  afterEach(() => proxy.close());

  async function connect() {
    const client = new pg.Client({ connectionString: proxy.url }).on('error', () => {});
    await client.connect();
    return client;
  }

  it('crashes a server with its data kept, and wipes it', async () => {
    await postgres.query('CREATE TABLE kept AS SELECT 1 AS one');
    await postgres.kill();
    await expect(knock(postgres.port)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
    await postgres.start();
    expect(postgres.log()).toContain('automatic recovery');
    expect(await postgres.query('TABLE kept')).toEqual([{ one: 1 }]);

    await postgres.wipe();
    await expect(postgres.query('TABLE kept')).rejects.toThrow('does not exist');
  });

  it('leaves no server or file behind when their owner is killed', async () => {
    const owner = forkScript('test/support/server-owner.js');
    const [{ port, directory }] = await once(owner, 'message');
    await knock(port);

    owner.kill('SIGKILL');
    await until(() => !existsSync(directory));
    await until(() =>
      knock(port).then(
        () => false,
        () => true,
      ),
    );
  });

  it('refuses connections until it is restored', async () => {
    const client = await connect();
    proxy.refuse();
    await expect(client.query('SELECT 1')).rejects.toThrow();
    await expect(query(proxy.url, 'SELECT 1')).rejects.toThrow();
    proxy.restore();
    expect(await query(proxy.url, 'SELECT 1 AS one')).toEqual([{ one: 1 }]);
  });

  it('silences a connection without closing it', async () => {
    const client = await connect();
    proxy.silence();
    await expect(client.query({ text: 'SELECT 1', query_timeout: 200 })).rejects.toThrow('Query read timeout');
  });

  it('loses the answer to a commit that took effect', async () => {
    const client = await connect();
    await client.query('BEGIN; CREATE TABLE committed ()');
    void proxy.cutAfter('COMMIT');
    await expect(client.query('COMMIT')).rejects.toThrow();
    await until(async () => (await postgres.query("SELECT FROM pg_tables WHERE tablename = 'committed'")).length);
  });
});
