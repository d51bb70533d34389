import { hostname } from 'node:os';
import { quote } from '../base/check.js';
import type { Telemetry } from '../base/telemetry.js';
import { succeedsWithin } from '../base/within.js';
import type { Broker, Consumer, Subscription } from '../broker/broker.js';
import { cancelledMessages, jobsMessages, logUnreadable, reading } from '../broker/messages.js';
import type { Database } from '../store/database.js';
import { readWithdrawnSteps } from '../store/queries/dispatches.js';
import { DEFAULT_QUEUE } from '../workflow/precedence.js';
import type { RateLimit, WorkerProfile } from '../workflow/profile.js';
import { LargeValues } from './large-values.js';
import { Pulse } from './pulse.js';
import { type LocalTracker, Reporter } from './reporter.js';
import { Runner } from './runner.js';
import type { TaskRegistry } from './task-registry.js';

/** How long the last reports get when the servers are not answering. Unacknowledged messages are safe without them. */
const FLUSH_MS = 2_000;

export interface WorkerSettings {
  queues?: Record<string, { concurrency: number; rateLimit?: RateLimit }>;
  /** Served as well, with the default concurrency. */
  extraQueues(): Iterable<string>;
  defaultConcurrency: number;
  shutdownGraceMs: number;
  leaseMs: number;
  maxValueBytes: number;
  maxRetryMs: number;
  telemetry: Telemetry;
}

/** Connects this process's tasks to the queues that it serves. One instance is started and stopped once. */
export class Worker {
  private readonly stopped = new AbortController();
  private readonly pulse: Pulse;
  private readonly reporter: Reporter;
  private readonly runner: Runner;
  private readonly consumers: Consumer[] = [];
  private control?: Subscription;
  private announces = false;
  private stopping = false;
  private stopWatching?: () => void;

  constructor(
    private readonly tasks: TaskRegistry,
    private readonly broker: Broker,
    private readonly database: Database,
    private readonly settings: WorkerSettings,
    tracker?: LocalTracker,
  ) {
    const { signal } = this.stopped;
    this.pulse = new Pulse(broker, settings.leaseMs);
    this.reporter = new Reporter(broker, tracker, signal);
    const values = new LargeValues(database, signal);
    this.runner = new Runner({ ...settings, tasks, pulse: this.pulse, reporter: this.reporter, values });
  }

  get consuming(): boolean {
    return this.subscriptions().every(({ live }) => live);
  }

  async start(): Promise<void> {
    this.stopWatching = this.broker.onAvailability(() => this.pulse.soon(0));
    this.tasks.onChange = () => this.refresh();
    this.refresh();
    await Promise.all(this.subscriptions().map(({ ready }) => ready));
  }

  async stop(): Promise<void> {
    const { pulse, runner } = this;
    this.stopping = true;
    this.tasks.onChange = undefined;
    if (this.announces) pulse.offer(profileOf([], []));
    const paused = Promise.all(this.consumers.map((consumer) => consumer.stopDeliveries()));
    await runner.drain(this.settings.shutdownGraceMs);
    const flush = async () => {
      await Promise.all([paused, pulse.stop()]);
      await Promise.all([this.reporter.drain(), pulse.beat().catch(() => {})]);
    };
    await succeedsWithin(FLUSH_MS, flush());
    this.stopped.abort();
    this.stopWatching?.();
    await Promise.all(this.subscriptions().map((subscription) => subscription.close()));
  }

  /** Announces the tasks and queues, and subscribes to new ones. A process with no tasks is not a worker yet. */
  private refresh(): void {
    const tasks = this.tasks.list();
    if (tasks.length === 0) return;
    const queues = this.queuesFor(tasks);
    // Jobs may be sent to this worker directly as soon as it has announced itself, so it listens first.
    if (this.announces) this.pulse.offer(profileOf(queues, tasks));
    this.control ??= this.broker.listen(['cancelled', `worker.${this.pulse.workerId}`], {
      onMessage: (body) => this.receiveControl(body),
      onListening: () => this.onListening(),
    });
    for (const { name, slots } of queues) if (!this.runner.intakes.has(name)) this.serve(name, slots);
  }

  private onListening(): void {
    this.database.persist(() => this.catchUp(), this.stopped.signal).catch(() => {});
    this.announces = true;
    if (!this.stopping) this.refresh();
  }

  private queuesFor(tasks: WorkerProfile['tasks']): WorkerProfile['queues'] {
    const configured = new Map(Object.entries(this.settings.queues ?? {}));
    const named = this.settings.queues ? [] : [DEFAULT_QUEUE, ...tasks.flatMap(({ queue }) => queue ?? [])];
    const names = new Set([
      ...configured.keys(),
      ...named,
      ...this.settings.extraQueues(),
      ...this.runner.intakes.keys(),
    ]);
    return [...names].map((name) => {
      const { concurrency = this.settings.defaultConcurrency, rateLimit } = configured.get(name) ?? {};
      return { name, slots: concurrency, rateLimit };
    });
  }

  private serve(queue: string, slots: number): void {
    const intake = this.runner.addQueue(queue, slots);
    const consumer = this.broker.consume(`jobs.${queue}`, {
      prefetch: intake.prefetch,
      onDelivery: reading(jobsMessages, `the queue ${quote(queue)}`, (orders, delivery) =>
        this.runner.receive(orders, delivery),
      ),
      // Listen, then look up what was missed, and only then consume: no cancellation can fall between.
      prepare: async () => {
        await this.control!.ready;
        await this.catchUp();
        this.pulse.soon(0);
      },
    });
    this.consumers.push(consumer);
  }

  private async catchUp(): Promise<void> {
    this.runner.cancel(await readWithdrawnSteps(this.database));
  }

  private receiveControl(body: Buffer): void {
    const cancelled = cancelledMessages.read(body);
    const orders = cancelled ? undefined : jobsMessages.read(body);
    if (cancelled) this.runner.cancel(cancelled);
    else if (orders) this.runner.receive(orders);
    else logUnreadable(body, 'the control exchange');
  }

  private subscriptions(): Subscription[] {
    return this.control ? [this.control, ...this.consumers] : [];
  }
}

function profileOf(queues: WorkerProfile['queues'], tasks: WorkerProfile['tasks']): WorkerProfile {
  return { label: `${hostname()}:${process.pid}`, queues, tasks };
}
