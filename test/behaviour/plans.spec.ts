import pg from 'pg';
import { onServers, startFlexiq } from '../support/apps.js';
import { dropNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { query } from '../support/servers/postgres.js';
import { echo, fail, range } from './probes.js';

function fullScansIn(plan): string[] {
  const isFull = plan['Relation Name'] && /Scan/.test(plan['Node Type']) && !plan['Index Cond'];
  return [...(isFull ? [plan['Relation Name']] : []), ...(plan.Plans ?? []).flatMap(fullScansIn)];
}

describeWith('servers')('the database', () => {
  it('joins no batch to a whole table, even one that it last saw nearly empty', async () => {
    const spy = import.meta.jest.spyOn(pg.Client.prototype, 'query');
    const options = onServers();
    const { queue, close } = await startFlexiq(options, { echo, fail });
    const workflow = (task, concurrency) =>
      queue.workflows.define(task).fanOut('each', { task, concurrency, maxRetries: 0 });
    await (await workflow('echo', 100).submit({ input: range(3_000) })).wait();
    const failing = await workflow('fail', 1).submit({ input: range(3) });
    await failing.wait();
    await failing.retry();
    await failing.wait();
    await close();
    const sent = new Map<string, number>(spy.mock.calls.map(([{ text, values }]: any) => [text, values?.length]));
    spy.mockRestore();

    const client = new pg.Client(options.database.url);
    await client.connect();
    const tables = ['runs', 'nodes', 'payloads', 'lanes', 'ranges', 'dispatches'];
    await client.query(`VACUUM ANALYZE ${tables.map((table) => `${options.namespace}.${table}`).join()}`);
    await client.query('BEGIN');
    await client.query([...sent.keys()].find((text) => text?.includes('plan_cache_mode'))!);
    const batches = [...sent].filter(([text]) => text?.includes('string_to_array'));
    const scanning: string[] = [];
    for (const [position, [text, parameters]] of batches.entries()) {
      await client.query(`PREPARE p${position} AS ${text}`);
      const { rows } = await client.query(
        `EXPLAIN (FORMAT JSON) EXECUTE p${position}(${Array(parameters).fill('null')})`,
      );
      if (fullScansIn(rows[0]['QUERY PLAN'][0].Plan).some((table) => tables.includes(table))) scanning.push(text);
    }
    await client.end();
    await dropNamespace(options.namespace);

    expect(batches.length).toBeGreaterThan(10);
    expect(scanning).toEqual([]);
  });

  it('is refused if its encoding cannot hold every value', async () => {
    const options = onServers();
    const { namespace, database } = options;
    await query(database.url, `CREATE DATABASE ${namespace} ENCODING LATIN1 LOCALE 'C' TEMPLATE template0`);
    const url = Object.assign(new URL(database.url!), { pathname: namespace }).href;
    await expect(startFlexiq({ ...options, database: { url } })).rejects.toThrow(/LATIN1.*UTF8/);
    await query(database.url, `DROP DATABASE ${namespace} WITH (FORCE)`);
  });
});
