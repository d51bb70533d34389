import { readFileSync } from 'node:fs';
import { freshNamespace } from '../support/namespace.js';
import { startProxy } from '../support/proxy.js';
import { describeWith } from '../support/requirements.js';
import { query } from '../support/servers/postgres.js';
import { run } from './command.js';

describe('the command, with no server', () => {
  it('explains its commands and variables', async () => {
    const [all, watch] = await Promise.all([run({}, '--help'), run({}, 'watch', '--help')]);

    expect(all.code).toBe(0);
    for (const word of ['migrate', 'runs', 'show', 'watch', 'cancel', 'retry', 'dashboard', 'DATABASE_URL']) {
      expect(all.stdout).toContain(`  ${word} `);
    }
    expect(watch.stdout).toContain('2 if it failed');
  });

  it("prints the package's version", async () => {
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'));

    expect(await run({}, '--version')).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
  });

  it.each([
    [{}, ['rnus'], 'Did you mean runs?'],
    [{}, ['runs', '--state', 'broken'], 'Allowed choices are running'],
    [{}, ['runs', '--limit', '1e9'], 'a whole number from 1 to 1000'],
    [{}, ['runs', '--parent', 'b44689f1'], "'--parent <run>' argument 'b44689f1' is invalid"],
    [{}, ['migrate', '--from', '999'], 'the last version that this release knows'],
    [{}, ['runs'], 'DATABASE_URL is missing. It must be a URL like "postgres://'],
    [{ DATABASE_URL: 'mysql://me:secret@db' }, ['runs'], 'DATABASE_URL is "mysql://..."'],
    [{ FLEXIQ_NAMESPACE: 'a.b' }, ['migrate', '--sql'], 'FLEXIQ_NAMESPACE is "a.b"'],
  ])('refuses %j with %j', async (env, args, message) => {
    expect(await run(env, ...args)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  });
});

describeWith('servers')('the command and the schema', () => {
  const url = process.env.FLEXIQ_TEST_DATABASE_URL!;
  let env;

  beforeEach(() => {
    env = { DATABASE_URL: url, FLEXIQ_NAMESPACE: freshNamespace() };
  });
  afterEach(() => query(url, `DROP SCHEMA IF EXISTS ${env.FLEXIQ_NAMESPACE} CASCADE`));

  it('migrates only when told to, and then only once', async () => {
    const refused = await run(env, 'runs');
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/npx flexiq migrate.* check that/) });
    expect(await query(url, 'SELECT FROM pg_namespace WHERE nspname = $1', [env.FLEXIQ_NAMESPACE])).toEqual([]);

    expect((await run(env, 'migrate')).stdout).toMatch(/^Applied migration 1 .*\nThe schema .* is up to date/);
    expect(JSON.parse((await run(env, 'migrate', '--json')).stdout)).toEqual({ version: 1, applied: [] });
  });

  it('prints SQL that makes the same schema, without a database', async () => {
    const { stdout } = await run({ FLEXIQ_NAMESPACE: env.FLEXIQ_NAMESPACE }, 'migrate', '--sql');
    await query(url, stdout);

    expect(await run(env, 'runs')).toEqual({ code: 0, stdout: 'No runs found.\n', stderr: '' });
  });

  it('names a server that it cannot reach, without the password', async () => {
    const proxy = await startProxy(url);
    const address = Object.assign(new URL(proxy.url), { password: 'secret' });
    proxy.refuse();

    const { code, stderr } = await run({ ...env, DATABASE_URL: address.href }, 'runs');
    await proxy.close();

    expect(code).toBe(1);
    expect(stderr).toMatch(new RegExp(`^error: PostgreSQL at ${address.host} is unavailable: .*\n$`));
    expect(stderr).not.toContain('secret');
  });
});
