import { v7 as uuid } from 'uuid';
import type { NodeError } from '../base/errors.js';
import { Loop } from '../base/loop.js';
import { succeedsWithin } from '../base/within.js';
import type { Broker } from '../broker/broker.js';
import { type Cancellation, cancelledMessages, endedMessages } from '../broker/messages.js';
import type { Database } from '../store/database.js';
import { claimOverdueNotices, deleteNotices, insertNotices } from '../store/queries/outbox.js';
import type { RunState } from '../workflow/state.js';
import { errorOf } from '../workflow/transitions.js';
import type { Changes, RunKey } from './changes.js';

/** The `data` of a message on the events exchange. */
export interface RunEvent {
  runId: string;
  name: string;
  state: RunState;
  error: NodeError | null;
}

interface Notices {
  cancelled: Cancellation[];
  ended: string[];
  events: RunEvent[];
  postponed: RunKey[];
}

/** How long the writer has to publish an entry and delete it, before any tracker may publish it again. */
const GRACE_MS = 3_000;
const TIDY_MS = 100;
const CLAIM_LIMIT = 200;
const CLOSE_MS = 1_000;

/** Announces what a transaction did, and takes up what it put off, at least once if it commits and never if it does not. */
export class Outbox {
  private readonly publishing = new Set<Promise<void>>();
  private readonly published = new Set<string>();
  private readonly tidying = new Loop({ name: 'Tidying the outbox', intervalMs: Infinity, run: () => this.tidy() });

  constructor(
    private readonly database: Database,
    private readonly broker: Broker,
    private readonly resume: (runs: RunKey[]) => Promise<void>,
  ) {}

  open(): void {
    this.tidying.start();
  }

  write({ transaction, cancelled, ended, postponed: unfinished, afterCommit }: Changes): void {
    if (cancelled.length + ended.length + unfinished.size === 0) return;
    const postponed = [...unfinished].map(({ id, rootId }) => ({ runId: id, rootId }));
    const events = ended
      .filter(({ parentId }) => !parentId)
      .map((run) => ({ runId: run.id, name: run.name, state: run.state, error: errorOf(run) ?? null }));
    const notices: Notices = { cancelled, ended: ended.map(({ id }) => id), events, postponed };
    const id = uuid();
    afterCommit.push(() => void this.publish(id, notices));
    insertNotices(transaction, id, notices, transaction.now() + GRACE_MS);
  }

  /** Publishes what a process left when it died or lost the broker. Returns whether there may be more. */
  async publishOverdue(): Promise<boolean> {
    const entries = await claimOverdueNotices<Notices>(this.database, GRACE_MS, CLAIM_LIMIT);
    const publishing = entries.map(({ id, notices }) => this.publish(id, notices));
    return (await succeedsWithin(GRACE_MS, Promise.all(publishing))) && entries.length === CLAIM_LIMIT;
  }

  /** Gives a prompt a moment to get out, if the process is closed right after the change that it tells of. */
  async finishBeforeClosing(prompt: Promise<void>): Promise<void> {
    this.publishing.add(prompt);
    await prompt.catch(() => {});
    this.publishing.delete(prompt);
  }

  async close(): Promise<void> {
    await succeedsWithin(CLOSE_MS, Promise.allSettled([this.tidying.stop(), ...this.publishing]));
    await succeedsWithin(CLOSE_MS, this.tidy());
  }

  /** An entry that cannot be published stays, and becomes overdue. */
  private async publish(id: string, { cancelled, ended, events, postponed }: Notices): Promise<void> {
    const confirms = events.map((data) => {
      const pattern = `flexiq.run.${data.state}`;
      return this.broker.emit(pattern, Buffer.from(JSON.stringify({ pattern, data })));
    });
    if (cancelled.length > 0) confirms.push(this.broker.broadcast('cancelled', cancelledMessages.write(cancelled)));
    if (ended.length > 0) confirms.push(this.broker.broadcast('ended', endedMessages.write(ended)));
    if (postponed.length > 0) confirms.push(this.resume(postponed));
    const outcomes = Promise.allSettled(confirms);
    await this.finishBeforeClosing(
      outcomes.then((all) => {
        if (all.every(({ status }) => status === 'fulfilled')) this.published.add(id);
        this.tidying.wake(TIDY_MS);
      }),
    );
  }

  private async tidy(): Promise<void> {
    const ids = [...this.published];
    if (ids.length > 0) await deleteNotices(this.database, ids);
    for (const id of ids) this.published.delete(id);
  }
}
