import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { openEmbeddedDatabase } from '../../src/engine/embedded/database.js';
import { forkScript } from '../support/fork.js';
import { scratchDirectory } from '../support/scratch.js';
import { until } from '../support/until.js';

const scratch = scratchDirectory('embedded');

async function open(location) {
  const database = await openEmbeddedDatabase(location);
  const pool = new pg.Pool({ ...database.poolOptions, pipeline: true });
  return {
    pool,
    row: async (sql, values) => (await pool.query(sql, values)).rows[0],
    close: () => pool.end().then(() => database.close()),
  };
}

describe('the embedded database, in memory', () => {
  let db;

  beforeAll(async () => (db = await open({ memory: true })));
  afterAll(() => db.close());

  it('answers pipelined queries in order, errors included', async () => {
    const client = await db.pool.connect();
    const divide = (by) => ({ name: 'divide', text: 'SELECT 6 / $1::int AS n', values: [by] });
    const queries = [divide(2), divide(0), 'BEGIN', divide(3), divide(0), divide(1), 'SELECT 1', 'COMMIT', divide(6)];
    const results = await Promise.allSettled([...queries, 'SELECT 1; SELECT 2'].map((query) => client.query(query)));
    client.release();
    expect(results.pop().value).toHaveLength(2);
    expect(results.map(({ value, reason }) => reason?.code ?? value.rows[0]?.n ?? value.command)).toEqual([
      3,
      '22012',
      'BEGIN',
      2,
      '22012',
      '25P02',
      '25P02',
      'ROLLBACK',
      1,
    ]);
  });

  it('survives thousands of errors', async () => {
    const client = await db.pool.connect();
    const failures = Array.from({ length: 5_000 }, () =>
      client.query('SELECT 1 / $1::int', [0]).catch(({ code }) => code),
    );
    expect(new Set(await Promise.all(failures))).toEqual(new Set(['22012']));
    client.release();
    expect(await db.row('SELECT 1 AS n')).toEqual({ n: 1 });
  });

  it('keeps concurrent transactions apart', async () => {
    await db.pool.query('CREATE TABLE kept (n int)');
    const transact = async (n) => {
      const client = await db.pool.connect();
      for (const sql of ['BEGIN', `INSERT INTO kept VALUES (${n})`, n % 2 ? 'ROLLBACK' : 'COMMIT'])
        await client.query(sql);
      client.release();
    };
    await Promise.all([0, 1, 2, 3, 4].map(transact));
    expect(await db.row('SELECT array_agg(n ORDER BY n) AS kept FROM kept')).toEqual({ kept: [0, 2, 4] });
  });

  it('gives a clean session to the client after a discarded one', async () => {
    const named = { name: 'named', text: 'SELECT $1::int', values: [1] };
    const client = await db.pool.connect();
    for (const query of [named, "SET timezone = 'Asia/Tokyo'", 'BEGIN', 'CREATE TABLE abandoned ()'])
      await client.query(query);
    client.release(true);
    await db.pool.query(named);
    expect(await db.row("SELECT to_regclass('abandoned') AS abandoned, current_setting('timezone') AS zone")).toEqual({
      abandoned: null,
      zone: 'UTC',
    });
  });

  it('vacuums and analyses a table that has changed, but not inside a transaction', async () => {
    const client = await db.pool.connect();
    await client.query('CREATE TABLE churn AS SELECT generate_series(1, 10000) AS n; DELETE FROM churn WHERE n > 10');
    await client.query('BEGIN');
    await client.query('SELECT pg_sleep(1.1)');
    await client.query('SELECT 1');
    expect((await client.query('COMMIT')).command).toBe('COMMIT');
    client.release();
    await until(async () => (await db.row("SELECT reltuples FROM pg_class WHERE relname = 'churn'")).reltuples === 10);
    expect(await db.row("SELECT pg_relation_size('churn')::int AS bytes")).toEqual({ bytes: 8192 });
  });

  it('carries a value of 128 MiB in and out', async () => {
    const text = 'abcdefgh'.repeat(2 ** 24);
    expect((await db.row('SELECT $1::text AS text', [text])).text === text).toBe(true);
  });
});

describe('the embedded database, on disk', () => {
  const directory = join(scratch, 'app data', '.flexiq');

  const startOwner = () => forkScript('test/embedded/database-owner.ts', { DIRECTORY: directory });
  const answer = async (owner) => (await once(owner, 'message'))[0];
  const tell = (owner, sql) => (owner.send(sql), answer(owner));
  const kill = (owner) => (owner.kill('SIGKILL'), once(owner, 'exit'));

  // These share one directory, in order, because creating a database takes seconds.
  it('opens after a SIGKILL during its first start, and keeps every commit through another', async () => {
    const first = startOwner();
    await until(() => fs.existsSync(join(directory, 'flexiq-data', 'base')), { intervalMs: 1 });
    await kill(first);

    const second = startOwner();
    expect(await answer(second)).toBe('open');
    await tell(second, 'CREATE TABLE runs AS SELECT 1 AS id');
    await tell(second, 'BEGIN');
    await tell(second, 'INSERT INTO runs VALUES (2)');
    await kill(second);

    const db = await open({ directory });
    expect(await db.row('SELECT array_agg(id) AS ids FROM runs')).toEqual({ ids: [1] });
    await db.close();
  });

  it('keeps its directory private and out of git', () => {
    expect(fs.statSync(directory).mode & 0o777).toBe(0o700);
    expect(fs.readFileSync(join(directory, '.gitignore'), 'utf8')).toBe('*\n');
  });

  it('admits one of several processes that race for a stale lock, and that one ends by itself', async () => {
    const dead = startOwner();
    await answer(dead);
    await kill(dead);

    const owners = [startOwner(), startOwner(), startOwner()];
    const answers = await Promise.all(owners.map(answer));
    expect(answers.map(String).sort()).toEqual(['DIRECTORY_LOCKED', 'DIRECTORY_LOCKED', 'open']);
    const winner = owners[answers.indexOf('open')];
    await expect(open({ directory })).rejects.toThrow(`"${directory}" is in use by process ${winner.pid},`);
    winner.send('close');
    expect(await once(winner, 'exit')).toEqual([0, null]);
  });

  it('syncs a commit to the disk', async () => {
    const child = forkScript('test/embedded/count-syncs.ts', { DATA: join(directory, 'flexiq-data') });
    const [syncs] = await Promise.all([answer(child), once(child, 'exit')]);
    expect(syncs).toBeGreaterThan(0);
  });

  it('checkpoints by itself', async () => {
    const db = await open({ directory });
    const checkpoint = async () => (await db.row('SELECT redo_lsn FROM pg_control_checkpoint()')).redo_lsn;
    const before = await checkpoint();
    await db.pool.query("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 40000000))");
    await until(async () => (await checkpoint()) !== before);
    await db.close();
  });

  it('fails queries and connections once PostgreSQL has died', async () => {
    const db = await open({ directory });
    const control = join(directory, 'flexiq-data', 'global', 'pg_control');
    fs.renameSync(control, `${control}.away`);
    await expect(db.row('CHECKPOINT')).rejects.toThrow('pg_control');
    fs.renameSync(`${control}.away`, control);
    await expect(db.row('SELECT 1')).rejects.toThrow('The embedded database has stopped');
    await db.close();
  });

  it('says why damaged data does not open, and keeps it', async () => {
    fs.writeFileSync(join(directory, 'flexiq-data', 'PG_VERSION'), '9\n');
    await expect(open({ directory })).rejects.toMatchObject({
      code: 'DATABASE_UNAVAILABLE',
      message: expect.stringContaining('incompatible'),
    });
    expect(fs.readdirSync(directory).sort()).toEqual(['.gitignore', 'flexiq-data']);
  });
});

describe('a place that is not for the embedded database', () => {
  const notes = join(scratch, 'documents', 'notes.txt');

  it.each([
    ['holds other files, such as "notes.txt"', join(notes, '..')],
    ['it is a file', notes],
    ['part of that path is a file', join(notes, 'data')],
  ])('is refused and left alone: %s', async (reason, directory) => {
    fs.mkdirSync(join(notes, '..'), { recursive: true });
    fs.writeFileSync(notes, 'mine');
    await expect(open({ directory })).rejects.toMatchObject({
      code: 'INVALID_OPTIONS',
      message: expect.stringContaining(reason),
    });
    expect(fs.readdirSync(join(notes, '..'))).toEqual(['notes.txt']);
    expect(fs.readFileSync(notes, 'utf8')).toBe('mine');
  });
});
