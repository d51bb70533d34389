import { NonRetryableError } from 'nestjs-flexiq';
import { parseErrorHead, patternOf } from '../../src/client/inspection/error-patterns.js';
import { formatDuration, formatPace } from '../../src/client/inspection/wording.js';
import { shortened } from '../../src/base/text.js';
import { embedded, onServers } from '../support/apps.js';
import { describeWith } from '../support/requirements.js';
import { until } from '../support/until.js';
import { type App, failOnce, range, startApp } from './app.js';

describe('grouping errors', () => {
  it.each([
    ['Row 17 is empty', 'Row 200000 is empty'],
    ['No user 0b9f6c1e-aaaa-4bbb-8ccc-dddddddddddd', 'No user ffffffff-aaaa-4bbb-8ccc-000000000000'],
    ["ENOENT: no such file, open 'a b.csv'", "ENOENT: no such file, open 'c.csv'"],
    ['GET https://a.test/x?y=z: status 503', 'GET https://b.test/docs: status 503'],
    ["Can't mail a@a.test, it's gone", "Can't mail b@b.test, it's gone"],
  ])('puts "%s" with "%s"', (a, b) => expect(patternOf(a)).toBe(patternOf(b)));

  it.each([
    ['Request failed with status code 404', 'Request failed with status code 503'],
    ['connect ECONNREFUSED 10.0.0.1:80', 'connect ETIMEDOUT 10.0.0.1:80'],
    ["Can't read it, it's gone", "Can't write it, it's gone"],
  ])('keeps "%s" from "%s"', (a, b) => expect(patternOf(a)).not.toBe(patternOf(b)));

  it('reads a stored error that is cut anywhere in its message', () => {
    const message = 'a "b" \\ \u0000\n\ud800 c';
    const text = JSON.stringify({ name: 'E"', message });
    for (let end = text.indexOf(':"a') + 2; end < text.length - 1; end++) {
      const parsed = parseErrorHead(text.slice(0, end));
      expect(parsed).toEqual({ name: 'E"', message: `${message.slice(0, parsed.message.length - 1)}…` });
    }
    expect(parseErrorHead(text).message).toBe(message);
  });
});

it('words durations and rates', () => {
  const durations = [0, 999, 1_250, 59_999, 60_000, 3_725_000, 9e7].map(formatDuration);
  const pace = (perSecond) => formatPace({ perSecond, remainingMs: 200_000 } as any);

  expect(durations).toEqual(['<1ms', '999ms', '1.2s', '59s', '1m', '1h 2m', '1d 1h']);
  expect([12_345, 0.5, 0.001].map(pace)).toEqual(
    ['12,300/s', '30/min', '3.6/h'].map((rate) => `${rate} · 3m 20s left`),
  );
});

it('shortens text to its limit, and not through a character', () => {
  expect(['abcd', 'abcde', 'ab😀cd', 'a😀cd'].map((text) => shortened(text, 4))).toEqual([
    'abcd',
    'abc…',
    'ab…',
    'a😀…',
  ]);
});

it('reads a run of the embedded engine', async () => {
  const app = await startApp(embedded());
  try {
    const run = (await failOnce(app.queue)).runId;

    expect(await app.read('run', { run })).toMatchObject({ state: 'failed', retryable: true });
    expect((await app.read('failures', { run })).groups).toMatchObject([{ message: 'The disk is full', count: 1 }]);
    expect((await app.read('map', { run, step: 'each' })).cells.map(({ failed }) => failed)).toEqual([0, 0, 1, 0]);
    expect(await app.read('queues')).toMatchObject([{ name: 'default', waiting: 0 }]);
  } finally {
    await app.close();
  }
});

describeWith('servers')("what the dashboard reads under an app's own options", () => {
  let app: App;

  beforeAll(async () => {
    app = await startApp({ ...onServers(), tasks: { encode: { queue: 'gpu' } }, limits: { maxValueBytes: 1_000 } });
  });
  afterAll(() => app.close());

  it('names the queue of a task that no worker has announced', async () => {
    const { runId } = await app.queue.enqueue('encode');

    const { steps } = await app.read('run', { run: runId });

    expect(steps).toMatchObject([{ queue: 'gpu', waitingReason: 'No live worker serves the queue "gpu".' }]);
  });

  it('shows that a conditional step was refused results that are past the limit', async () => {
    app.queue.task('large', () => 'x'.repeat(600));
    app.queue.task('statusOf', ({ status }) => status);
    const handle = await app.queue.workflows
      .define('read')
      .fanOut('each', { task: 'large' })
      .step('cleanUp', 'statusOf', { after: 'each', condition: 'always' })
      // So that the run's own result is within the limit.
      .step('last', 'statusOf', { after: 'cleanUp' })
      .submit({ input: range(2) });
    await handle.wait();

    const { args, result } = await app.read('node', { run: handle.runId, node: 'cleanUp' });

    expect(result).toBe("'rejected'");
    expect(args[0].preview).toMatch(/'rejected'.*maxValueBytes/s);
  });
});

describeWith('servers')('what the dashboard reads', () => {
  let app: App;
  const define = () => app.queue.workflows.define('read');
  const ended = async (workflow, input?) => (await (await workflow.submit({ input })).wait()).runId;
  const fail = (message) => Promise.reject(Object.assign(new NonRetryableError(message), { stack: '' }));
  const total = (cells, key) => cells.reduce((sum, cell) => sum + cell[key], 0);

  beforeAll(async () => {
    app = await startApp({ ...onServers(), worker: { queues: { default: { concurrency: 50 } } } });
    app.queue.task('same', (item) => item);
    app.queue.task('nothing', () => {});
  });
  afterAll(() => app.close());

  it('groups failures exactly, maps them, and pages through them', async () => {
    app.queue.task('mixed', (n) => (n % 100 === 7 ? fail(`Row ${n}\u0000 is bad`) : n === 500 ? fail('Other') : n));
    const run = await ended(define().fanOut('each', { task: 'mixed', toleratedFailures: '100%' }), range(3_001));

    const { groups } = await app.read('failures', { run });
    const { cells, cellSize, estimated } = await app.read('map', { run, step: 'each' });
    const first = await app.read('children', { run, step: 'each', status: 'failed' });
    const rest = await app.read('children', { run, step: 'each', status: 'failed', from: first.next });

    expect(groups).toMatchObject([
      { message: 'Row 7\u0000 is bad', count: 30, accuracy: 'exact', samples: [{ item: '7' }, { item: '107' }, {}] },
      { message: 'Other', count: 1, samples: [{ nodeName: 'each[500]' }] },
    ]);
    expect({ cellSize, estimated, last: cells.at(-1) }).toMatchObject({
      cellSize: 10,
      estimated: false,
      last: { count: 1 },
    });
    expect([total(cells, 'count'), total(cells, 'failed'), total(cells, 'waiting')]).toEqual([3_001, 31, 0]);
    expect([...first.children, ...rest.children].map(({ index }) => index)).toEqual(
      range(3_001).filter((n) => n % 100 === 7 || n === 500),
    );
    expect(rest.next).toBeUndefined();
  });

  it('estimates from a sample when very many have failed, and says so', async () => {
    app.queue.task('outage', (n) => (n >= 9_000 ? fail(`Timed out on ${n}`) : n % 90 === 0 ? fail('Bad row') : n));
    const run = await ended(define().fanOut('each', { task: 'outage', toleratedFailures: '100%' }), range(30_000));

    const { groups } = await app.read('failures', { run });
    const { cells, estimated } = await app.read('map', { run, step: 'each' });

    expect(groups.map(({ accuracy }) => accuracy)).toEqual(['estimate', 'estimate']);
    expect(groups[0].count / 21_000).toBeCloseTo(1, 1);
    expect(groups[1].count / 100).toBeCloseTo(1, 1);
    expect([estimated, total(cells, 'failed')]).toEqual([true, 21_100]);
  });

  it('shows the errors of jobs that wait for another attempt, and of a step that never had a job', async () => {
    app.queue.task('down', () => Promise.reject(new Error('Down')), { backoff: { initialMs: 3_600_000 } });
    const waiting = await define()
      .fanOut('each', { task: 'down' })
      .submit({ input: range(3) });
    const refused = await ended(define().fanOut('each', { task: 'same' }), 'no list');
    const groupsOf = async (run) => (await app.read('failures', { run })).groups;

    await until(async () => (await groupsOf(waiting.runId))[0]?.count === 3);

    expect(await groupsOf(waiting.runId)).toMatchObject([{ message: 'Down', retrying: true, accuracy: 'exact' }]);
    expect(await groupsOf(refused)).toMatchObject([
      { message: expect.stringContaining('needs an array'), samples: [{ nodeName: 'each' }] },
    ]);
    await waiting.cancel();
  });

  it('shows values of every type legibly', async () => {
    const input = { at: new Date(0), big: 2n ** 70n, raw: Buffer.from('hi'), map: new Map([[1, new Set([NaN])]]) };
    const run = await ended(define().step('echo', 'same', { args: [undefined] }), input);

    const { args, result } = await app.read('node', { run, node: 'echo' });

    expect(result.replace(/\s+/g, ' ')).toBe(
      '{ at: 1970-01-01T00:00:00.000Z, big: 1180591620717411303424n, raw: <Buffer 68 69>, map: Map(1) { 1 => Set(1) { NaN } } }',
    );
    expect(args).toEqual([
      { source: 'Input of the run', preview: result },
      { source: 'Fixed arguments', preview: '[ undefined ]' },
    ]);
  });

  it('shows only the start of a huge value, wherever it is', async () => {
    const huge = 'x'.repeat(1_000_000);
    const workflow = define()
      .step('list', 'same')
      .fanOut('each', { after: 'list', task: 'same', batchSize: 1_000 })
      .fanIn('collect', { after: 'each', task: 'nothing' });
    const [long, heavy] = await Promise.all([ended(workflow, range(60_000)), ended(workflow, [huge, huge])]);
    const read = (run, node) => app.read('node', { run, node });

    expect((await read(long, 'list')).result).toMatch(/^\[\s+0,.*49,\s+\.\.\. 59,950 more items\s+]$/s);
    expect((await read(long, 'each[3]')).args[0].preview).toMatch(/^\[\s+3000,.*950 more items/s);
    expect((await read(long, 'collect')).args[0].preview).toMatch(/^\[\s+0,.*59,950 more items/s);
    expect((await read(heavy, 'each[0]')).result).toMatch(
      /"x+ \.\.\. \(1,000,002 bytes in all\),\s+\.\.\. 1 more item/,
    );
    for (const node of ['list', 'each', 'collect']) {
      const report = await read(heavy, node);
      expect(report.status).toBe('completed');
      expect(JSON.stringify(report).length).toBeLessThan(10_000);
    }
  });

  it('shows what a conditional step was told, and names a node that is not there', async () => {
    app.queue.task('boom', () => fail('Boom'));
    const run = await ended(
      define().step('work', 'boom').step('alert', 'nothing', { after: 'work', condition: 'on_failure' }),
    );

    expect((await app.read('node', { run, node: 'alert' })).args[0].preview).toMatch(/'rejected'.*'Boom'/s);
    expect((await app.read('node', { run, node: 'alret' })).message).toContain('Did you mean "alert"?');
    expect((await app.read('map', { run, step: 'work' })).message).toContain('has no children');
  });

  it("counts a queue's due jobs and their wait, and tells which of them no worker can take", async () => {
    const submitted = Date.now();
    await define()
      .fanOut('each', { task: 'encode', queue: 'gpu' })
      .submit({ input: range(500) });
    await app.queue.enqueue('encode', [], { queue: 'gpu', delayMs: 3_600_000 });
    await app.queue.enqueue('unknown');

    const [usual, gpu] = await until(() => app.read('queues').then((all) => all[1].oldestWaitMs > 0 && all));

    expect(gpu).toMatchObject({ name: 'gpu', waiting: 500, workers: [], unserved: [{ task: 'encode', waiting: 500 }] });
    expect(gpu.oldestWaitMs).toBeLessThan(Date.now() - submitted + 10);
    expect(usual).toMatchObject({ slots: 50, workers: [{ slots: 50 }], unserved: [{ task: 'unknown', waiting: 1 }] });
  });
});
