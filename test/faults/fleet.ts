import { once } from 'node:events';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { startFlexiq } from '../support/apps.js';
import { forkScript } from '../support/fork.js';
import { dropNamespace, freshNamespace } from '../support/namespace.js';
import { startProxy } from '../support/proxy.js';
import { scratchDirectory } from '../support/scratch.js';
import { query } from '../support/servers/postgres.js';
import { until } from '../support/until.js';
import { Journal } from './journal.js';
import { createTasks } from './tasks.js';

/** For tests in which a lease has to run out. Load can expire it too, so they do not count on a job running once. */
const SHORT_LEASE_MS = 1_500;
/** Short enough to outlast in a test, and too long for load to expire. */
export const STEADY_LEASE_MS = 8_000;
/** Longer than any test, so that whatever ends under it owes nothing to the rule for lost jobs. */
export const LONG_LEASE_MS = 600_000;

export const CLIENT = { worker: false, tracker: false };
export const TRACKER = { worker: false };
export const WORKER = { tracker: false };

export const slots = (concurrency, more = {}) => ({ worker: { queues: { default: { concurrency } }, ...more } });

/** The replicas of one test, in one namespace, and all that has to be put away after it. */
export class Fleet {
  readonly namespace = freshNamespace();
  /** For the replicas that start from here on, unless they are given their own. */
  leaseMs = SHORT_LEASE_MS;
  readonly databaseUrl: string;
  readonly amqpUrl: string;
  private readonly journalPath = join(scratchDirectory('journal'), 'journal');
  readonly journal = new Journal(this.journalPath);
  private readonly cleanUps: (() => unknown)[] = [];
  private replicas = 0;

  constructor({
    databaseUrl = process.env.FLEXIQ_TEST_DATABASE_URL!,
    amqpUrl = process.env.FLEXIQ_TEST_AMQP_URL!,
  } = {}) {
    this.databaseUrl = databaseUrl;
    this.amqpUrl = amqpUrl;
    this.addNamespace(this.namespace);
  }

  /** A replica in this process, for a part that does not have to die. `tasks` adds to the usual ones, or unsets some. */
  async start(options = {}, tasks = {}) {
    const name = `replica ${++this.replicas}`;
    const { queue, logs, close } = await startFlexiq(this.optionsWith(options), createTasks(this.journal, name, tasks));
    this.defer(close);
    return { name, queue, logs, close };
  }

  /** A replica in a process of its own, once it has started. With `submit`, it then submits a run with those options. */
  async fork(options = {}, submit?) {
    const { journal, journalPath } = this;
    const name = `replica ${++this.replicas}`;
    const settings = { name, journalPath, options: this.optionsWith(options), submit };
    const child = forkScript('test/faults/replica.ts', { REPLICA: JSON.stringify(settings) });
    const exited = once(child, 'exit');
    const isAlive = () => child.exitCode === null && child.signalCode === null;
    const kill = () => (child.kill('SIGKILL'), exited);
    const wrote = (event) => journal.read({ event, replica: name }).length > 0;
    this.defer(kill);
    await until(() => wrote('ready') || !isAlive());
    return {
      name,
      isAlive,
      exited,
      kill,
      signal: (signal) => child.kill(signal),
      logs: () => journal.read({ event: 'log', replica: name }).map(({ line }) => line),
      /** Sends SIGTERM, and resolves once the replica has begun to close. */
      async terminate() {
        child.kill('SIGTERM');
        await until(() => wrote('closing'));
      },
      /** Resolves to the exit code, which is null unless the process ended by itself. */
      exitCode: () => until(() => !isAlive(), { what: `${name} to exit` }).then(() => child.exitCode),
    };
  }

  /** The calls of handlers so far, by any of `task`, `nodeName`, `runId` and `replica`. */
  starts(filter = {}) {
    return this.journal.read({ event: 'start', ...filter });
  }

  untilStarted(count, filter) {
    return until(() => this.starts(filter).length >= count, { what: `${count} of ${JSON.stringify(filter)} to start` });
  }

  /** The nodes whose handler was called more than once. */
  repeats() {
    const seen = new Set();
    return this.starts()
      .filter(({ runId, nodeName }) => seen.size === seen.add(`${runId} ${nodeName}`).size)
      .map(({ nodeName }) => nodeName);
  }

  openGate() {
    this.journal.write({ event: 'gate' });
  }

  proxy(url) {
    return this.own(startProxy(url));
  }

  /** A channel of another program. */
  async channel() {
    const channel = await (await this.own(connect(this.amqpUrl))).createConfirmChannel();
    return channel.on('error', () => {});
  }

  /** Runs a statement in which `$schema` stands for the namespace's. */
  sql(text, values?) {
    return query(this.databaseUrl, text.replaceAll('$schema', this.namespace), values);
  }

  addNamespace(namespace, queues: string[] = []) {
    const { databaseUrl, amqpUrl } = this;
    this.defer(() => dropNamespace(namespace, { queues, databaseUrl, amqpUrl }));
  }

  /** What is left to go on when a test fails. */
  async describe() {
    const logs = this.journal.read({ event: 'log' }).map(({ replica, line }) => `${replica} ${line}`);
    const rows = (table) => this.sql(`SELECT * FROM $schema.${table} LIMIT 5`).then(JSON.stringify, String);
    const tables = ['clock', 'dispatches', 'ranges'].map(async (table) => `${table}: ${await rows(table)}`);
    return [...logs, ...(await Promise.all(tables))].join('\n');
  }

  defer(cleanUp) {
    this.cleanUps.unshift(cleanUp);
  }

  async dispose() {
    this.openGate();
    for (const cleanUp of this.cleanUps) await cleanUp();
  }

  private async own<Resource extends { close(): unknown }>(opening: Promise<Resource>) {
    const resource = await opening;
    this.defer(() => resource.close());
    return resource;
  }

  private optionsWith(options) {
    const { namespace, leaseMs, amqpUrl, databaseUrl } = this;
    return { namespace, leaseMs, broker: { url: amqpUrl }, database: { url: databaseUrl }, ...options };
  }
}
