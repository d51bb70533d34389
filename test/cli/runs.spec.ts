import { once } from 'node:events';
import { get } from 'node:http';
import { stripVTControlCharacters } from 'node:util';
import { currentJob, NonRetryableError } from 'nestjs-flexiq';
import { failOnce, range } from '../dashboard/app.js';
import { onServers, startFlexiq } from '../support/apps.js';
import { dropNamespace } from '../support/namespace.js';
import { startProxy } from '../support/proxy.js';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { run, start } from './command.js';

describeWith('servers')('the command and runs', () => {
  const options = onServers();
  const env = { DATABASE_URL: options.database.url, FLEXIQ_NAMESPACE: options.namespace };
  let app;
  const flexiq = (...args) => run(env, ...args);
  const json = async (...args) => JSON.parse((await flexiq(...args, '--json')).stdout);

  beforeAll(async () => {
    app = await startFlexiq(options);
  });
  afterAll(async () => {
    await app.close();
    await dropNamespace(options.namespace);
  });

  /** A run of ten children that stops at the sixth, until it is released or cancelled. */
  async function startHeld() {
    const state = { release: () => {}, signal: undefined as AbortSignal | undefined };
    app.queue.task('held', async (item) => {
      if (item !== 5) return;
      const signal = (state.signal = currentJob().signal);
      await Promise.race([new Promise<void>((resolve) => (state.release = resolve)), once(signal, 'abort')]);
      signal.throwIfAborted();
    });
    const workflow = app.queue.workflows.define('held').fanOut('each', { task: 'held', concurrency: 1 });
    const handle = await workflow.submit({ input: range(10) });
    await until(() => state.signal);
    return { handle, runId: handle.runId, ...state };
  }

  it('lists runs, filtered and in pages', async () => {
    const [older, newer] = [await failOnce(app.queue, 'listed'), await failOnce(app.queue, 'listed')];

    const [page, next, none] = await Promise.all([
      flexiq('runs', '--name', 'listed', '--state', 'failed', '--limit', '1'),
      json('runs', '--name', 'listed', '--before', newer.runId),
      json('runs', '--name', 'listed', '--state', 'running'),
    ]);

    expect(page.stdout).toMatch(new RegExp(`^RUN .*\n${newer.runId} +listed +failed +2/6 .* The disk is full\n$`));
    expect(page.stderr).toContain(`--before ${newer.runId}`);
    expect(next).toMatchObject([{ runId: older.runId, state: 'failed' }]);
    expect(none).toEqual([]);
  });

  it('shows how far a run got, which item failed and why', async () => {
    const { runId } = await failOnce(app.queue);

    const [text, report, node] = await Promise.all([
      flexiq('show', ` ${runId.toUpperCase()}`),
      json('show', runId),
      flexiq('show', runId, 'each[2]'),
    ]);

    expect(text.stdout).toMatch(/each +failed +75% · 2\/4 completed · 1 failed · 1 cancelled/);
    expect(text.stdout).toMatch(/1 × NonRetryableError: The disk is full\n +each\[2] +'c.csv'/);
    expect(text.stdout).toContain(`flexiq retry ${runId}`);
    expect(report).toMatchObject({ state: 'failed', failures: { groups: [{ count: 1 }] } });
    expect(node.stdout).toMatch(/Attempts +1\n.*Item\n +'c.csv'\n\nError\n.*The disk is full\n +at /s);
  });

  it.each(['show', 'watch', 'cancel', 'retry'])('%s says that there is no such run', async (command) => {
    const id = command === 'show' ? 'nonsense' : '00000000-0000-7000-8000-000000000000';

    expect(await flexiq(command, id)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('There is no run'),
    });
  });

  it("lets no control character of users' text reach the terminal", async () => {
    const text = '\x1b[2J\x9b31m\r\x07\x7f\u202e\u2028\0\nend';
    app.queue.task('noisy', () => Promise.reject(Object.assign(new NonRetryableError(text), { name: text })));
    const workflow = app.queue.workflows.define('noisy\u202e').fanOut('each', { task: 'noisy' });
    const { runId } = await (await workflow.submit({ input: [{ [text]: text, error: new Error(text) }] })).wait();

    const calls = [
      ['runs'],
      ['show', runId],
      ['show', runId, 'each[0]'],
      ['show', text.replace('\0', '')],
      ['show', runId, '--json'],
    ];
    const outputs = await Promise.all(calls.map((args) => flexiq(...args)));

    for (const { stdout, stderr } of outputs) {
      expect(stdout + stderr).toContain('\\u001b[2');
      expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e\u2028]/u);
    }
    expect(JSON.parse(outputs.at(-1)!.stdout).error.message).toBe(text);
  });

  it('watches in bars on a terminal, in plain lines elsewhere, and in JSON', async () => {
    const { runId, release } = await startHeld();
    const watchers = [
      start(env, ['watch', runId], { terminal: true }),
      start(env, ['watch', runId]),
      start(env, ['watch', runId, '--json']),
    ];
    await until(() => watchers.every(({ output }) => output.stdout));

    release();
    const [bars, plain, lines] = await Promise.all(watchers.map(({ ended }) => ended));

    expect([bars.code, plain.code, lines.code]).toEqual([0, 0, 0]);
    expect(stripVTControlCharacters(bars.stdout)).toMatch(/█{10}░{10} +50% .* left.*█{20} +100%/s);
    expect(bars.stdout).toContain('\x1b[2F');
    expect(plain.stdout).toMatch(
      /^.* held running for .*\n.* UTC +each running +50%.*\n(.*\n)*.* held completed after .*\n$/,
    );
    expect(plain.stdout).not.toContain('\x1b');
    expect(
      lines.stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).state)
        .slice(-2),
    ).toEqual(['running', 'completed']);
  });

  it('goes on watching through an outage of the database', async () => {
    const { runId, release } = await startHeld();
    const proxy = await startProxy(env.DATABASE_URL);
    const { output, ended } = start({ ...env, DATABASE_URL: proxy.url }, ['watch', runId]);
    await until(() => output.stdout);

    proxy.refuse();
    await until(() => output.stderr.includes('Trying again'));
    proxy.restore();
    release();

    expect((await ended).code).toBe(0);
    await proxy.close();
  });

  describe.each([
    ['with the broker', { AMQP_URL: options.broker.url }],
    ['with the database alone', {}],
  ])('%s', (_, broker) => {
    it('retries a failed run, and the exit code of watching it tells how it ended', async () => {
      const handle = await failOnce(app.queue);
      expect(await flexiq('watch', handle.runId)).toMatchObject({
        code: 2,
        stdout: expect.stringContaining('disk is full'),
      });

      expect(await run({ ...env, ...broker }, 'retry', handle.runId, '--watch')).toMatchObject({ code: 0, stderr: '' });

      expect(await handle.result()).toBe(20);
    });

    it('cancels a run, and its running handler hears of it', async () => {
      const { runId, signal } = await startHeld();

      expect(await run({ ...env, ...broker }, 'cancel', runId)).toEqual({
        code: 0,
        stdout: `Cancelled run ${runId}.\n`,
        stderr: '',
      });

      await until(() => signal!.aborted);
      expect((await flexiq('watch', runId)).code).toBe(3);
    });
  });

  it('says when there is nothing to change, or the run is in the wrong state', async () => {
    const { runId, release, handle } = await startHeld();
    expect(await flexiq('retry', runId)).toMatchObject({ code: 1, stderr: expect.stringContaining('still running') });
    release();
    await handle.wait();

    const [retried, cancelled] = await Promise.all([flexiq('retry', runId), flexiq('cancel', runId)]);

    expect(retried.stdout).toContain('nothing to retry');
    expect(cancelled.stdout).toContain('had already ended as completed');
  });

  it('warns of a broker that it cannot reach, and makes the change all the same', async () => {
    const handle = await app.queue.enqueue('absent');
    const proxy = await startProxy(options.broker.url);
    proxy.refuse();

    const { code, stderr } = await run({ ...env, AMQP_URL: proxy.url }, 'cancel', handle.runId);
    await proxy.close();

    expect([code, (await handle.status()).state]).toEqual([0, 'cancelled']);
    expect(stderr).toMatch(/^warning: RabbitMQ at 127.0.0.1:\d+ is unavailable/);
  });

  it('shows queues, and the work that nobody serves', async () => {
    await app.queue.enqueue('encode', [], { queue: 'gpu' });

    expect((await flexiq('queues')).stdout).toMatch(/^gpu +1 +0 .*\n\n1 job of encode cannot start/m);
  });

  it('serves the dashboard on loopback, under its own host names only, until it is interrupted', async () => {
    const { child, output, ended } = start(env, ['dashboard', '--port', '0']);
    const [url, port] = await until(() => /http:\/\/127\.0\.0\.1:(\d+)\//.exec(output.stdout));
    const statusAs = async (host, query = '') => {
      const [response] = await once(get(url + query, { headers: { host } }), 'response');
      return response.resume().statusCode;
    };

    expect(await statusAs(`localhost:${port}`)).toBe(200);
    expect(await statusAs(`127.0.0.1:${port}`, '?data=runs')).toBe(200);
    expect(await statusAs(`other.test:${port}`, '?data=runs')).toBe(403);
    expect(await statusAs('localhost.other.test')).toBe(403);
    expect((await flexiq('dashboard', '--port', port)).stderr).toContain(`Port ${port} is in use`);

    child.kill('SIGINT');
    expect((await ended).code).toBe(0);
  });
});
