// Times every request of the dashboard and every command, beside million-child runs and 100,000 stored runs.
// It uses DATABASE_URL and AMQP_URL if they are set, and private servers if not.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { NestFactory } from '@nestjs/core';
import { createProgram } from '../dist/esm/cli/program.js';
import { FlexiqDashboardModule } from '../dist/esm/dashboard/index.js';
import { FlexiqModule, FlexiqService, NonRetryableError } from '../dist/esm/index.js';
import { dropNamespace, freshNamespace } from '../test/support/namespace.js';
import { until } from '../test/support/until.js';
import { ensureServer } from './servers.mjs';
import { median, timeOf, timesOf } from './suite/timing.mjs';

const LIMIT_MS = 300;
const ROUNDS = 5;
const WIDTH = 1_000_000;
const STORED_RUNS = 100_000;
const PATIENCE = { timeoutMs: 600_000, intervalMs: 200 };
const CLI = fileURLToPath(new URL('../dist/esm/cli/main.js', import.meta.url));

const databaseUrl = await ensureServer('DATABASE_URL');
const amqpUrl = await ensureServer('AMQP_URL');
const namespace = (process.env.FLEXIQ_NAMESPACE = freshNamespace());

const app = await startApp();
const queue = app.get(FlexiqService);
const rows = [];
try {
  await measure();
} finally {
  await app.close();
  await dropNamespace(namespace, { databaseUrl, amqpUrl });
}
console.log(`\nMilliseconds: the median and the worst of ${ROUNDS}, or a single change. The limit is ${LIMIT_MS}.`);
console.log('"process" is a whole command, with the start of Node and the loading of modules.\n');
for (const row of [['', 'median', 'worst', 'process', ''], ...rows]) {
  console.log(
    row
      .map((cell, at) => (at === 0 ? cell.padEnd(56) : String(cell).padStart(8)))
      .join('')
      .trimEnd(),
  );
}
process.exit(rows.some((row) => row.at(-1)) ? 1 : 0);

async function startApp() {
  const worker = { queues: { default: { concurrency: 100 } }, shutdownGraceMs: 1_000 };
  const imports = [
    FlexiqModule.forRoot({
      broker: { url: amqpUrl },
      database: { url: databaseUrl },
      namespace,
      worker,
      autoStart: false,
    }),
    FlexiqDashboardModule.forRoot({ guards: [{ canActivate: () => true }] }),
  ];
  const started = await NestFactory.create({ module: class BenchModule {}, imports }, { logger: false });
  await started.listen(0, '127.0.0.1');
  return started;
}

async function measure() {
  queue.task('list', (count) => Array.from({ length: count }, (_, index) => index));
  queue.task('count', (results) => results.length);
  queue.task('same', (item) => item);
  // Scattered bad items, and then an outage that passes the tolerance.
  queue.task('fragile', (item) => {
    if (item % 500 === 0) throw new NonRetryableError(`Row ${item} has no address`);
    if (item > WIDTH * 0.9) throw new NonRetryableError(`PUT /rows/${item} answered with status 503`);
    return item;
  });
  // Every child waits for another attempt, so the backlog holds each by itself.
  queue.task('down', () => Promise.reject(new Error('connect ECONNREFUSED')), { backoff: { initialMs: 3_600_000 } });

  console.error(`Submitting ${STORED_RUNS} runs...`);
  const small = await submitSmallRuns();
  await request('queues, with all those runs waiting', 'data=queues');
  await queue.runWorker();
  await small.at(-1).wait();

  console.error(`Running four fan-outs of ${WIDTH} children...`);
  const completed = await submitWide({ task: 'same' });
  await completed.wait();
  const failed = await submitWide({ task: 'fragile', toleratedFailures: '1%' });
  await failed.wait();
  const outage = await submitWide({ task: 'down' });
  await until(async () => (await outage.nodes({ step: 'each', offset: WIDTH / 10, limit: 1 }))[0]?.error, PATIENCE);
  await outage.cancel();
  const running = await submitWide({ task: 'same' });
  await until(async () => (await running.status()).progress.completed > WIDTH / 2, PATIENCE);
  await queue.stop();

  await measurePages(small[STORED_RUNS / 2], { completed, failed, outage, running });
  await measureCommands({ completed, failed, running });
}

async function submitSmallRuns() {
  const handles = [];
  while (handles.length < STORED_RUNS) {
    const workflow = queue.workflows.define(`small-${handles.length / 1_000}`).step('only', 'same');
    handles.push(...(await Promise.all(Array.from({ length: 1_000 }, (_, input) => workflow.submit({ input })))));
  }
  return handles;
}

function submitWide(options) {
  return queue.workflows
    .define('wide')
    .step('list', 'list')
    .fanOut('each', { after: 'list', ...options })
    .fanIn('collect', { after: 'each', task: 'count' })
    .submit({ input: WIDTH });
}

async function measurePages(old, wide) {
  await request('the page', '');
  await request('its script', 'asset=script');
  await request('workflow names', 'data=names');
  await request('queues', 'data=queues');
  await request('runs', 'data=runs');
  await request('runs, by name and state', 'data=runs&name=small-3&state=failed');
  await request('runs, far back', `data=runs&before=${old.runId}`);
  for (const [state, { runId }] of Object.entries(wide)) {
    const ofRun = (label, query) => request(`${state} run: ${label}`, `run=${runId}&data=${query}`);
    await ofRun('graph', 'run');
    await ofRun('failures', 'failures');
    await ofRun('map', 'map&step=each');
    await ofRun('last children', `children&step=each&from=${WIDTH - 25}`);
    for (const status of ['completed', 'failed', 'pending', 'cancelled']) {
      await ofRun(`${status} children`, `children&step=each&status=${status}&from=${WIDTH * 0.45}`);
    }
    for (const node of ['list', 'each', 'each[500000]', 'collect']) await ofRun(`node ${node}`, `node&node=${node}`);
  }
  await request('cancel the running run', `action=cancel&run=${wide.running.runId}`, 'POST');
  await request('retry it', `action=retry&run=${wide.running.runId}`, 'POST');
}

async function measureCommands({ completed, failed, running }) {
  await command('migrate', ['migrate']);
  await command('runs', ['runs']);
  await command('runs --state failed', ['runs', '--state', 'failed']);
  await command('queues', ['queues']);
  await command('show, running', ['show', running.runId]);
  await command('show, failed', ['show', failed.runId]);
  await command('show, a child', ['show', failed.runId, 'each[500000]']);
  await command('watch, completed', ['watch', completed.runId]);
  await command('cancel, running', ['cancel', running.runId], { changes: true });
  await command(`retry, ${(await failed.status()).progress.failed} failed`, ['retry', failed.runId], { changes: true });
}

async function request(label, query, method = 'GET') {
  const url = `${await app.getUrl()}/flexiq?${query}`;
  const times = await timesOf(method === 'GET' ? ROUNDS : 1, async () => {
    const response = await fetch(url, { method, headers: { 'x-flexiq-dashboard': '1' } });
    const body = await response.text();
    if (!response.ok) throw new Error(`${label}: ${body}`);
  });
  record(`dashboard: ${label}`, times);
}

/** In this process, which has its modules loaded, a command takes only what connecting and the servers do. */
async function command(label, args, { changes } = {}) {
  const { log, error } = console;
  Object.assign(console, { log() {}, error() {} });
  const times = await timesOf(changes ? 1 : ROUNDS, () => createProgram().parseAsync(args, { from: 'user' })).finally(
    () => Object.assign(console, { log, error }),
  );
  const whole = changes ? '' : Math.round(await timeOf(() => promisify(execFile)(process.execPath, [CLI, ...args])));
  record(`flexiq ${label}`, times, whole);
}

function record(label, times, whole = '') {
  const [usual, worst] = [median(times), Math.max(...times)].map(Math.round);
  rows.push([label, usual, worst, whole, usual >= LIMIT_MS ? 'OVER' : '']);
}
