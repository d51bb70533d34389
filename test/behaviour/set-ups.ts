import { getDataSourceToken } from '@nestjs/typeorm';
import { FLEXIQ_DATA_SOURCE, type FlexiqOptions, type TaskOptions } from 'nestjs-flexiq';
import type { DataSource } from 'typeorm';
import { embedded, onServers, startFlexiq } from '../support/apps.js';
import { dropNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { openAllGates } from './probes.js';

const SERVERS = [
  { name: 'on the servers', needs: ['servers'], storage: () => onServers() },
  {
    name: 'through PgBouncer',
    needs: ['pgbouncer'],
    storage: () => onServers({ databaseUrl: process.env.FLEXIQ_TEST_PGBOUNCER_URL }),
  },
];
const EMBEDDED = { name: 'embedded', needs: [], storage: embedded };

type Replica = Awaited<ReturnType<typeof startFlexiq>>;
type Suite = (title: string, options: FlexiqOptions, tests: (app: SharedApp) => void) => void;

/** Runs the same tests on the servers, through PgBouncer in transaction mode, and on the embedded engine. */
export const describeEverywhere = suiteOn([...SERVERS, EMBEDDED]);

/** For what takes more than one process or connection, which the embedded engine does not have. */
export const describeOnServers = suiteOn(SERVERS);

function suiteOn(setUps: { name: string; needs: string[]; storage: () => FlexiqOptions }[]): Suite {
  return (title, options, tests) => {
    for (const { name, needs, storage } of setUps) {
      describeWith(...needs)(`${title}, ${name}`, () => {
        const app = new SharedApp();
        beforeAll(() => app.open(storage(), options));
        afterEach(() => app.tidy());
        afterAll(() => app.close());
        tests(app);
      });
    }
  };
}

/** The app that the tests of one suite share. Names are unique, so that no test meets the tasks or runs of another. */
class SharedApp {
  /** The module options that say where the state is. */
  storage!: FlexiqOptions;
  private main!: Replica;
  private replicas: Replica[] = [];
  private readonly queues = new Set<string>();
  private names = 0;

  get queue() {
    return this.main.queue;
  }

  get logs() {
    return this.main.logs;
  }

  get dataSource() {
    return this.main.app.get<DataSource>(getDataSourceToken(FLEXIQ_DATA_SOURCE));
  }

  get schema() {
    return this.storage.namespace ?? 'flexiq';
  }

  unique = (prefix: string) => `${prefix}-${++this.names}`;

  /** Registers a handler, and gives its name. */
  task = (handler: (...args: any[]) => unknown, options?: TaskOptions) => {
    const name = this.unique('task');
    this.queue.task(name, handler, options);
    if (options?.queue) this.queues.add(options.queue);
    return name;
  };

  define = (name = this.unique('workflow')) => this.queue.workflows.define(name);

  /** Another app on the same servers and namespace, until the test ends. */
  replica = async (options: FlexiqOptions = {}, tasks = {}) => {
    const replica = await this.start(options, tasks);
    this.replicas.push(replica);
    return replica;
  };

  /** The row of the `backlog` view for a queue. */
  backlog = async (queue: string) => {
    const sql = `SELECT waiting::int, running::int FROM ${this.schema}.backlog WHERE queue = $1`;
    return (await this.dataSource.query(sql, [queue]))[0];
  };

  async open(storage: FlexiqOptions, options: FlexiqOptions) {
    this.storage = storage;
    this.main = await this.start(options);
  }

  /** Frees every slot, however the test ended. */
  async tidy() {
    const { workflows } = this.queue;
    for (const { runId } of await workflows.list({ state: 'running' })) {
      await workflows.handle(runId).cancel();
      await workflows.handle(runId).cancel();
    }
    openAllGates();
    await Promise.all(this.replicas.splice(0).map((replica) => replica.close()));
  }

  async close() {
    await this.main.close();
    if (this.storage.namespace) await dropNamespace(this.storage.namespace, { queues: [...this.queues] as never[] });
  }

  private start(options: FlexiqOptions, tasks = {}) {
    for (const queue of Object.keys(Object(options.worker).queues ?? {})) this.queues.add(queue);
    return startFlexiq({ ...this.storage, ...options }, tasks);
  }
}
