import { randomInt } from 'node:crypto';
import { Logger } from '@nestjs/common';
import { Batcher } from '../base/batcher.js';
import { messageOf } from '../base/errors.js';
import type { Loop } from '../base/loop.js';
import { MAX_INT32 } from '../base/rules.js';
import { succeedsWithin } from '../base/within.js';
import type { Consumer } from '../broker/broker.js';
import { reading, type Report, reportMessages } from '../broker/messages.js';
import type { Ledger } from '../runs/ledger.js';
import { Dispatcher } from './dispatcher.js';
import { recordHeartbeats } from './heartbeats.js';
import { recoverLostJobs } from './lost-jobs.js';
import { applyPackReports } from './pack-reports.js';
import { retentionLoop, type RetentionPolicy } from './retention.js';
import { Salvage } from './salvage.js';
import { Sweep } from './sweep.js';

const PREFETCH = 200;
/** Bounds how long one transaction holds its locks. */
const BATCH_OUTCOMES = 10_000;
const STOP_MS = 2_000;

/**
 * Advances runs from what workers report. It keeps nothing of any run between batches, so any number of trackers can
 * share the reports queue. It runs no user code. One instance is started and stopped once.
 */
export class WorkflowTracker {
  private readonly logger = new Logger('Flexiq');
  private readonly stopped = new AbortController();
  private readonly dispatcher: Dispatcher;
  private readonly sweep: Sweep;
  private readonly retention?: Loop;
  private consumer?: Consumer;
  private stopWatching?: () => void;
  private readonly batches = new Batcher<Report>({
    capacity: BATCH_OUTCOMES,
    weigh: ({ packs = [] }) => packs.reduce((count, { outcomes }) => count + outcomes.length, 1),
    flush: (reports) => this.applyOrIsolate(reports),
  });

  constructor(
    private readonly ledger: Ledger,
    private readonly settings: { leaseMs: number; worker: object | false; retention: RetentionPolicy },
  ) {
    this.dispatcher = new Dispatcher(ledger);
    const salvage = new Salvage(ledger.broker, (report) => this.apply(report));
    this.sweep = new Sweep(ledger, this.dispatcher, salvage, settings.leaseMs);
    this.retention = retentionLoop(ledger.database, settings.retention);
  }

  get consuming(): boolean {
    return this.consumer?.live ?? false;
  }

  async start(): Promise<void> {
    const { broker } = this.ledger;
    this.dispatcher.start();
    this.sweep.start();
    this.retention?.start();
    this.stopWatching = broker.onAvailability(() => this.sweep.wake());
    // One large batch is cheaper than several that wait for each other's locks, so one tracker gets all that it has
    // room for. Not one that shares its process with handlers, which can block it.
    const priority = this.settings.worker ? 0 : randomInt(1, MAX_INT32);
    this.consumer = broker.consume('reports', {
      prefetch: PREFETCH,
      priority,
      onDelivery: reading(reportMessages, 'the reports queue', (report, delivery) => {
        this.apply(report).then(delivery.ack, () => {});
      }),
    });
    await this.consumer.ready;
  }

  /** What it has not applied by then goes back to the queue. */
  async stop(): Promise<void> {
    this.stopWatching?.();
    const finishing = async () => {
      await Promise.all([this.consumer?.stopDeliveries(), this.sweep.stop(), this.retention?.stop()]);
      await this.batches.drain();
    };
    await succeedsWithin(STOP_MS, finishing());
    this.stopped.abort();
    await Promise.all([succeedsWithin(STOP_MS, this.dispatcher.stop()), this.consumer?.close()]);
  }

  /** Resolves once the report is committed. It waits out an outage of the database, unless the tracker stops. */
  apply(report: Report): Promise<void> {
    return this.batches.add(report);
  }

  private async applyOrIsolate(reports: Report[]): Promise<void> {
    const { signal } = this.stopped;
    try {
      signal.throwIfAborted();
      await this.ledger.database.persist(() => this.applyBatch(reports), signal);
    } catch (error) {
      if (signal.aborted) throw error;
      const parts = reports.length > 1 ? reports : partsOf(reports[0]!);
      if (parts.length > 1) for (const part of parts) await this.applyOrIsolate([part]);
      else this.logger.error(`Dropped a report that cannot be applied: ${messageOf(error)}`, (error as Error).stack);
    }
  }

  private async applyBatch(reports: Report[]): Promise<void> {
    const { ledger } = this;
    const packs = reports.flatMap((report) => report.packs ?? []);
    for (const pack of packs) this.dispatcher.estimates.observe(pack);
    const revision = ledger.rosters.latest?.revision;
    const queues = [
      ...(await recordHeartbeats(ledger, reports, this.settings.leaseMs)),
      ...reports.flatMap(({ nudge }) => nudge ?? []),
    ];
    if (packs.length + queues.length > 0) {
      await ledger.change(async (changes) => {
        for (const queue of queues) changes.queues.add(queue);
        if (packs.length > 0) await applyPackReports(changes, packs);
      });
    }
    if (ledger.rosters.latest?.revision !== revision) this.sweep.wake();
    // Only the last, and after all else: a backlog of ticks must not outrun the heartbeats between them.
    const tick = reports.findLast((report) => report.tick)?.tick;
    if (tick) await recoverLostJobs(ledger, tick, this.settings.leaseMs);
  }
}

/** The smallest reports that together say the same. */
function partsOf({ packs = [], redelivered = [], ...rest }: Report): Report[] {
  const parts: Report[] = [
    ...packs.map((pack) => ({ packs: [pack] })),
    ...redelivered.map((token) => ({ redelivered: [token] })),
  ];
  return Object.keys(rest).length > 0 ? [...parts, rest] : parts;
}
