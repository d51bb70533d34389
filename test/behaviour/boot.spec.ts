import { Logger } from '@nestjs/common';
import { startFlexiq } from '../support/apps.js';
import { startProxy } from '../support/proxy.js';
import { until } from '../support/until.js';
import { echo, resultOf } from './probes.js';
import { describeEverywhere, describeOnServers } from './set-ups.js';

describeEverywhere('the schema', { autoStart: false }, (app) => {
  it('that the migration makes is the one that the entities describe', async () => {
    const { upQueries } = await app.dataSource.driver.createSchemaBuilder().log();

    expect(upQueries.map(({ query }) => query)).toEqual([]);
  });

  it('has an entity for every table but the list of migrations', async () => {
    const tables = await app.dataSource.query('SELECT tablename FROM pg_tables WHERE schemaname = $1', [app.schema]);

    const described = app.dataSource.entityMetadatas.map(({ tableName }) => tableName);
    expect(tables.map(({ tablename }) => tablename).sort()).toEqual([...described, 'migrations'].sort());
  });
});

describeOnServers('a server that cannot be reached at boot', { worker: false, tracker: false }, (app) => {
  it.each([
    ['database', 'PostgreSQL'],
    ['broker', 'RabbitMQ'],
  ])('is named in the log once, without its password, and used when it comes: %s', async (option, server) => {
    const proxy = await startProxy(app.storage[option].url);
    const url = new URL(proxy.url);
    url.password ||= 'hunter2';
    const logs: string[] = [];
    const record = (...parts) => void logs.push(parts.join(' '));
    proxy.refuse();

    const starting = startFlexiq({ ...app.storage, [option]: { url: url.href } }, { echo });
    Logger.overrideLogger({ log: record, warn: record, error: record });
    const complaints = () => logs.filter((line) => line.includes('unavailable'));
    await until(() => complaints().length > 0);
    proxy.restore();
    const { queue, close } = await starting;

    try {
      expect(await resultOf(queue.enqueue('echo', ['up']))).toBe('up');
      expect(complaints()).toEqual([expect.stringMatching(`${server} at .*127.0.0.1:${proxy.port}`)]);
      expect(logs.join('\n')).not.toContain(url.password);
    } finally {
      await close();
      await proxy.close();
    }
  });
});
