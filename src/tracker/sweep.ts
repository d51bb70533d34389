import { Logger } from '@nestjs/common';
import { Loop } from '../base/loop.js';
import type { Ledger } from '../runs/ledger.js';
import type { Roster } from '../runs/roster.js';
import { type Head, rerouteLanes } from '../store/queries/lanes.js';
import { readOverview } from '../store/queries/overview.js';
import { lockNamespace } from '../store/sql.js';
import { pulseMs } from '../workflow/profile.js';
import type { Dispatcher } from './dispatcher.js';
import type { Salvage } from './salvage.js';
import { Ticker } from './ticker.js';

/** The poll behind every prompt. Each tracker runs it; all of it is safe to repeat and to do side by side. */
export class Sweep {
  private readonly logger = new Logger('Flexiq');
  private readonly loop: Loop;
  private readonly ticker: Ticker;
  /** Why some work was waiting at the last sweep, and whether that has been logged. */
  private reasons = new Map<string, boolean>();
  /** The roster for which waiting jobs were last checked against the queues that their tasks name. */
  private routedFor?: string;

  constructor(
    private readonly ledger: Ledger,
    private readonly dispatcher: Dispatcher,
    private readonly salvage: Salvage,
    leaseMs: number,
  ) {
    this.ticker = new Ticker(ledger.broker);
    this.loop = new Loop({ name: 'The sweep', intervalMs: pulseMs(leaseMs), run: () => this.sweep() });
  }

  start(): void {
    this.loop.start();
  }

  wake(): void {
    this.loop.wake();
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    this.salvage.watch([]);
  }

  private async sweep(): Promise<number | undefined> {
    const { database, broker, rosters, outbox } = this.ledger;
    if (!broker.available) return undefined;
    const { now, heads, queuesInFlight, rosterRevision, hasOverdueNotices } = await readOverview(database);
    void this.ticker.tick(now, queuesInFlight);
    const roster = await rosters.at(database, rosterRevision);
    this.salvage.watch(queuesInFlight.filter((queue) => !roster.crews.has(queue)));
    await this.reroute(roster, heads);
    for (const head of heads) if (!roster.waitingReason(head)) this.dispatcher.expect(head.queue, head.readyAt - now);
    this.logUnserved(heads.flatMap((head) => (head.readyAt <= now && roster.waitingReason(head)) || []));
    return hasOverdueNotices && (await outbox.publishOverdue()) ? 0 : undefined;
  }

  /** Jobs can be submitted before any worker has said which queue their task names, and a deployment can change it. */
  private async reroute(roster: Roster, heads: Head[]): Promise<void> {
    const doubtful = heads.filter((head) => {
      const named = roster.queueNamedBy(head.task);
      if (named === head.queue) return false;
      return this.routedFor !== roster.revision || (named !== undefined && roster.waitingReason(head));
    });
    if (doubtful.length > 0) {
      const moved = await this.ledger.database.transaction(async (transaction) => {
        lockNamespace(transaction, 'dispatch');
        return Promise.all(doubtful.map((head) => rerouteLanes(transaction, head, roster.queueNamedBy(head.task))));
      });
      for (const queue of moved.flat()) this.dispatcher.expect(queue, 0);
    }
    this.routedFor = roster.revision;
  }

  /** Once, and only on a second sight: at boot, work is often there a moment before its workers are. */
  private logUnserved(reasons: string[]): void {
    const before = this.reasons;
    this.reasons = new Map(reasons.map((reason) => [reason, before.has(reason)]));
    for (const [reason, seenBefore] of this.reasons) {
      if (seenBefore && !before.get(reason)) this.logger.warn(`Jobs are waiting. ${reason}`);
    }
  }
}
