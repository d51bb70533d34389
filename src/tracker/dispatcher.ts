import { Loop } from '../base/loop.js';
import { jobsMessages } from '../broker/messages.js';
import type { Changes } from '../runs/changes.js';
import type { Ledger } from '../runs/ledger.js';
import { beginRound } from '../store/queries/rounds.js';
import { DispatchRound } from './dispatch-round.js';
import { Estimates } from './estimates.js';
import type { Outgoing } from './job-messages.js';

/** What is due later than this is left for the sweep to find nearer the time. */
const HORIZON_MS = 5_000;

/**
 * Feeds the broker just enough to keep the workers busy. Since a job is chosen only shortly before it runs, the choice
 * can honour priorities, caps and rate limits, and a cancellation has little to chase.
 */
export class Dispatcher {
  readonly estimates = new Estimates();
  private readonly linesServedAt = new Map<string, number[]>();
  private oldestId = 0;
  private readonly expected = new Set<string>();
  private readonly timer = new Loop({ name: 'Dispatch', intervalMs: Infinity, run: () => this.dispatchExpected() });

  constructor(private readonly ledger: Ledger) {}

  start(): void {
    this.ledger.dispatch = (changes) => this.dispatch(changes);
    this.timer.start();
  }

  stop(): Promise<void> {
    this.ledger.dispatch = undefined;
    return this.timer.stop();
  }

  /** Has a queue looked at in `delayMs`, or sooner. */
  expect(queue: string, delayMs: number): void {
    if (delayMs > HORIZON_MS) return;
    this.expected.add(queue);
    this.timer.wake(delayMs);
  }

  private async dispatch(changes: Changes): Promise<void> {
    const { transaction, backlog, queues, afterCommit } = changes;
    if (backlog.isEmpty && queues.size === 0) return;
    changes.lockDispatch();
    const start = await beginRound(transaction, this.oldestId);
    const roster = await this.ledger.rosters.at(transaction, start.rosterRevision);
    const round = new DispatchRound(changes, start, roster, this.estimates, this.linesServedAt);
    const outgoing = await round.run();
    afterCommit.push(() => {
      this.oldestId = round.oldestId;
      for (const one of outgoing) this.send(one);
      for (const [queue, at] of round.dueAt) this.expect(queue, at - transaction.now());
    });
  }

  /** A message that does not get through is a lost job like any other. */
  private send({ dispatch: { queue, addressee }, message }: Outgoing): void {
    const { broker } = this.ledger;
    const body = jobsMessages.write(message);
    (addressee ? broker.broadcast(`worker.${addressee}`, body) : broker.send(`jobs.${queue}`, body)).catch(() => {});
  }

  private async dispatchExpected(): Promise<void> {
    const queues = [...this.expected];
    this.expected.clear();
    if (queues.length > 0) await this.ledger.serve(queues);
  }
}
