import type { DataSource } from 'typeorm';
import { succeedsWithin } from '../base/within.js';
import type { Broker } from '../broker/broker.js';
import { Client } from '../client/client.js';
import { closedError } from '../client/waiters.js';
import { Ledger } from '../runs/ledger.js';
import { RosterCache } from '../runs/roster.js';
import { Database } from '../store/database.js';
import { checkSchema, migrate } from '../store/migrations/migrate.js';
import { recordLimits } from '../store/queries/settings.js';
import { recoverAllJobs } from '../tracker/lost-jobs.js';
import { WorkflowTracker } from '../tracker/workflow-tracker.js';
import { TaskRegistry } from '../worker/task-registry.js';
import { Worker } from '../worker/worker.js';
import { readGauges } from './gauges.js';
import { DEFAULT_CONCURRENCY } from './options.js';
import { Rehearsal, REHEARSAL_RETRY_MS } from './rehearsal.js';
import type { Settings } from './settings.js';
import { databaseLabel } from './storage.js';

const PING_MS = 2_000;

export interface EngineHealth {
  database: boolean;
  broker: boolean;
  started: boolean;
  /** Every consumer that this process should have is live. */
  consuming: boolean;
}

/** Wires the client, the tracker and the worker to one database and one broker, and starts and stops them. */
export class Engine {
  readonly client: Client;
  readonly tasks: TaskRegistry;
  readonly ledger: Ledger;
  private readonly rehearsal?: Rehearsal;
  private roles?: { tracker?: WorkflowTracker; worker?: Worker };
  private stopObserving?: () => void;
  /** Starts and stops take turns. */
  private lastTurn: Promise<unknown> = Promise.resolve();
  private closing?: Promise<void>;

  constructor(
    private readonly settings: Settings,
    dataSource: DataSource,
    readonly broker: Broker,
  ) {
    const { namespace, storage, leaseMs, limits } = settings;
    const idleTimeoutMs = storage.kind === 'servers' ? Math.min(Math.max(leaseMs / 2, 1_000), 5_000) : 0;
    const label = databaseLabel(storage);
    const database = new Database(dataSource, { namespace, label, idleTimeoutMs: Math.ceil(idleTimeoutMs) });
    this.tasks = new TaskRegistry(settings.tasks);
    this.ledger = new Ledger(database, broker, new RosterCache((task) => this.tasks.queueNamedBy(task)), limits);
    this.client = new Client(this.ledger);
    if (!settings.rehearsal) return;
    const rehearsal = (this.rehearsal = new Rehearsal(this.tasks));
    this.client.onSubmit = (plan, defaults) => rehearsal.prepareFor(plan, defaults);
  }

  /** After this the client works, with or without the broker. */
  async open(): Promise<void> {
    const { database, outbox, telemetry } = this.ledger;
    await telemetry.load();
    await (this.settings.migrations === 'run' ? migrate(database) : checkSchema(database));
    if (this.settings.tracker) await recordLimits(database, this.settings.limits);
    await this.broker.connect();
    outbox.open();
    if (this.settings.storage.kind === 'embedded') await recoverAllJobs(this.ledger);
  }

  start(): Promise<void> {
    return this.takeTurn(async () => {
      if (this.closing) throw closedError();
      if (this.roles) return;
      const tracker = this.settings.tracker ? new WorkflowTracker(this.ledger, this.settings) : undefined;
      const worker = this.createWorker(tracker);
      this.roles = { tracker, worker };
      if (tracker) this.stopObserving = this.ledger.telemetry.observe(() => readGauges(this.client));
      await Promise.all([tracker?.start(), worker?.start()]);
    });
  }

  /** The tracker goes last, so that it can take the worker's last reports. */
  stop(): Promise<void> {
    return this.takeTurn(async () => {
      const { tracker, worker } = this.roles ?? {};
      this.roles = undefined;
      this.stopObserving?.();
      await worker?.stop();
      await tracker?.stop();
    });
  }

  close(): Promise<void> {
    return (this.closing ??= this.stop().then(async () => {
      await this.client.close();
      await this.ledger.outbox.close();
    }));
  }

  async health(): Promise<EngineHealth> {
    const database = await succeedsWithin(PING_MS, this.ledger.database.query('SELECT 1'));
    const { roles } = this;
    const consuming = roles !== undefined && Object.values(roles).every((role) => role?.consuming ?? true);
    return { database, broker: this.broker.available, started: roles !== undefined, consuming };
  }

  private createWorker(tracker: WorkflowTracker | undefined): Worker | undefined {
    const { worker, leaseMs, limits } = this.settings;
    if (!worker) return undefined;
    const settings = {
      ...worker,
      leaseMs,
      telemetry: this.ledger.telemetry,
      defaultConcurrency: DEFAULT_CONCURRENCY,
      maxValueBytes: limits.maxValueBytes,
      maxRetryMs: this.rehearsal ? REHEARSAL_RETRY_MS : Infinity,
      extraQueues: () => this.rehearsal?.queues() ?? [],
    };
    return new Worker(this.tasks, this.broker, this.ledger.database, settings, tracker?.apply.bind(tracker));
  }

  private takeTurn(work: () => Promise<void>): Promise<void> {
    const turn = this.lastTurn.then(work);
    this.lastTurn = turn.catch(() => {});
    return turn;
  }
}
