import type { QueryRunner } from 'typeorm';
import { Telemetry } from '../base/telemetry.js';
import type { Broker } from '../broker/broker.js';
import { reportMessages } from '../broker/messages.js';
import { lostALock } from '../store/connection.js';
import type { Database } from '../store/database.js';
import type { Sql } from '../store/sql.js';
import type { Limits } from '../workflow/plan.js';
import type { Run } from '../workflow/state.js';
import { advance } from './advance.js';
import { Changes, type Dispatching, type RunKey } from './changes.js';
import { Outbox } from './outbox.js';
import type { RosterCache } from './roster.js';

export type Work<Result> = (changes: Changes) => Promise<Result>;

const LOCK_TRIES = 5;

/** The one way in which runs change: some work, all that follows from it, one commit, and only then any message. */
export class Ledger {
  readonly outbox: Outbox;
  readonly telemetry = new Telemetry();
  /** Set while this process is a tracker. */
  dispatcher?: Dispatching;
  /** Told of the runs that this process has created. */
  onCreated?: (runs: Run[]) => void;
  /** Told of the runs that end in this process, ahead of the broadcast. */
  onEnded?: (runs: Run[], sql: Sql) => void;

  constructor(
    readonly database: Database,
    readonly broker: Broker,
    readonly rosters: RosterCache,
    readonly limits: Limits,
  ) {
    this.outbox = new Outbox(database, broker, (runs) => this.resume(runs));
  }

  async change<Result>(work: Work<Result>): Promise<Result> {
    for (let tries = 1; ; tries++) {
      try {
        const [changes, result] = await this.database.transaction(async (transaction) => {
          const open = new Changes(transaction, this.limits, { dispatcher: this.activeDispatcher });
          return [open, await this.apply(open, work)] as const;
        });
        this.announce(changes);
        if (!changes.dispatcher) this.nudge(changes.queues);
        return result;
      } catch (error) {
        if (!lostALock(error) || tries === LOCK_TRIES) throw error;
      }
    }
  }

  /** Sends what some queues have room for. */
  serve(queues: string[]): Promise<void> {
    return this.change(async (changes) => queues.forEach((queue) => changes.queues.add(queue)));
  }

  /**
   * Creates runs in a caller's transaction. It takes no lock that a tracker could wait for, and announces nothing
   * that a rollback would make untrue: the sweep publishes the outbox. Nudge the queues once the transaction has ended.
   */
  createWithin<Result>(runner: QueryRunner, work: Work<Result>): Promise<{ result: Result; queues: Set<string> }> {
    return this.database.join(runner, async (transaction) => {
      const changes = new Changes(transaction, this.limits, { isolated: true });
      return { result: await this.apply(changes, work), queues: changes.queues };
    });
  }

  private resume(keys: RunKey[]): Promise<void> {
    return this.change(async (changes) => {
      await changes.lock(keys);
      for (const run of keys.flatMap(({ runId }) => changes.locked(runId) ?? [])) changes.stir(run);
    });
  }

  private async apply<Result>(changes: Changes, work: Work<Result>): Promise<Result> {
    const result = await work(changes);
    await advance(changes);
    changes.save();
    this.outbox.write(changes);
    await (changes.dispatcher?.dispatch(changes) ?? this.shelve(changes));
    return result;
  }

  private announce({ created, ended, afterCommit, transaction: { schema, memo } }: Changes): void {
    for (const effect of afterCommit) effect();
    if (created.size > 0) this.onCreated?.([...created]);
    if (ended.length > 0) this.onEnded?.(ended, { schema, memo, query: this.database.query.bind(this.database) });
    for (const { parentId, state } of ended) if (!parentId) this.telemetry.runEnded(state);
  }

  /** Leaves the jobs in the backlog, for a tracker to send. */
  private async shelve(changes: Changes): Promise<void> {
    const { backlog, transaction } = changes;
    if (backlog.isEmpty) return;
    const roster = await this.rosters.at(transaction);
    if (!backlog.isPrivate) changes.lockDispatch();
    for (const { queue } of backlog.write(transaction, roster)) changes.queues.add(queue);
  }

  private get activeDispatcher(): Dispatching | undefined {
    return this.broker.available ? this.dispatcher : undefined;
  }

  /** Only a prompt: the sweep finds the work anyway. */
  nudge(queues: Set<string>): void {
    if (queues.size === 0) return;
    const nudge = [...queues];
    const prompt = this.activeDispatcher
      ? this.serve(nudge)
      : this.broker.send('reports', reportMessages.write({ nudge }));
    void this.outbox.finishBeforeClosing(prompt);
  }
}
