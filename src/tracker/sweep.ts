import { Logger } from '@nestjs/common';
import { Loop } from '../base/loop.js';
import { reportMessages } from '../broker/messages.js';
import type { Ledger } from '../runs/ledger.js';
import type { Roster } from '../runs/roster.js';
import { type Head, rerouteLanes } from '../store/queries/backlog.js';
import { type Overview, readOverview } from '../store/queries/overview.js';
import { lockNamespace } from '../store/sql.js';
import { pulseMs } from '../workflow/profile.js';
import type { Dispatcher } from './dispatcher.js';

/** The poll behind every prompt. Each tracker runs it; all of it is safe to repeat and to do side by side. */
export class Sweep {
  private readonly logger = new Logger('Flexiq');
  private readonly loop: Loop;
  private ticking = false;
  /** Why some work was waiting at the last sweep, and whether that has been logged. */
  private reasons = new Map<string, boolean>();
  /** The roster for which waiting jobs were last checked against the queues that their tasks name. */
  private routedFor?: string;

  constructor(
    private readonly ledger: Ledger,
    private readonly dispatcher: Dispatcher,
    leaseMs: number,
  ) {
    this.loop = new Loop({ name: 'The sweep', intervalMs: pulseMs(leaseMs), run: () => this.sweep() });
  }

  start(): void {
    this.loop.start();
  }

  wake(): void {
    this.loop.wake();
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async sweep(): Promise<number | undefined> {
    const { database, broker, rosters, outbox } = this.ledger;
    if (!broker.available) return undefined;
    const overview = await readOverview(database);
    if (!this.ticking) this.tick(overview).catch(() => {});
    const { now, heads, rosterRevision } = overview;
    if (heads.length > 0) {
      const roster = await rosters.at(database, rosterRevision);
      await this.reroute(roster, heads);
      for (const head of heads) if (!roster.waitingReason(head)) this.dispatcher.expect(head.queue, head.readyAt - now);
      this.logUnserved(heads.flatMap((head) => (head.readyAt <= now && roster.waitingReason(head)) || []));
    } else {
      this.logUnserved([]);
    }
    return overview.hasOverdueNotices && (await outbox.publishOverdue()) ? 0 : undefined;
  }

  /** One at a time, so that none pile up behind a broker that is blocking. One that fails is simply not counted. */
  private async tick({ now, queuesInFlight }: Overview): Promise<void> {
    const { broker } = this.ledger;
    this.ticking = true;
    try {
      const waiting = await Promise.all(queuesInFlight.map((queue) => broker.countWaiting(`jobs.${queue}`)));
      const emptyQueues = queuesInFlight.filter((_, position) => waiting[position] === 0);
      await broker.send('reports', reportMessages.write({ tick: { at: now, emptyQueues } }));
    } finally {
      this.ticking = false;
    }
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
