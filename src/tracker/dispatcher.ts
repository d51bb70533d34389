import { Loop } from '../base/loop.js';
import { jobsMessages } from '../broker/messages.js';
import type { Changes, Dispatching } from '../runs/changes.js';
import type { Ledger } from '../runs/ledger.js';
import { readSituation, type Situation } from '../store/queries/rounds.js';
import { DispatchRound } from './dispatch-round.js';
import { Estimates } from './estimates.js';
import { shareMessages, type Shipment } from './job-messages.js';

/** What is due later than this is left for the sweep to find nearer the time. */
const HORIZON_MS = 5_000;

/**
 * Feeds the broker just enough to keep the workers busy. Since a job is chosen only shortly before it runs, the choice
 * can honour priorities, caps and rate limits, and a cancellation has little to chase.
 */
export class Dispatcher implements Dispatching {
  readonly estimates = new Estimates();
  private readonly linesServedAt = new Map<string, number[]>();
  private oldestId = 0;
  private readonly situations = new WeakMap<Changes, Promise<Situation>>();
  private readonly expected = new Set<string>();
  private readonly timer = new Loop({ name: 'Dispatch', intervalMs: Infinity, run: () => this.dispatchExpected() });

  constructor(private readonly ledger: Ledger) {}

  start(): void {
    this.ledger.dispatcher = this;
    this.timer.start();
  }

  stop(): Promise<void> {
    this.ledger.dispatcher = undefined;
    return this.timer.stop();
  }

  /** Has a queue looked at in `delayMs`, or sooner. */
  expect(queue: string, delayMs: number): void {
    if (delayMs > HORIZON_MS) return;
    this.expected.add(queue);
    this.timer.wake(delayMs);
  }

  prepare(changes: Changes): void {
    if (this.situations.has(changes)) return;
    changes.lockDispatch();
    const situation = readSituation(changes.transaction, this.oldestId);
    // If it fails before it is needed, so does the transaction.
    situation.catch(() => {});
    this.situations.set(changes, situation);
  }

  async dispatch(changes: Changes): Promise<void> {
    const { transaction, backlog, queues, afterCommit } = changes;
    if (backlog.isEmpty && queues.size === 0) return;
    this.prepare(changes);
    const situation = await this.situations.get(changes)!;
    const roster = await this.ledger.rosters.at(transaction, situation.rosterRevision);
    const round = new DispatchRound(changes, situation, roster, this.estimates, this.linesServedAt);
    const outgoing = await round.run();
    afterCommit.push(() => {
      this.oldestId = round.oldestId;
      for (const message of shareMessages(outgoing, roster, this.estimates)) this.send(message);
      for (const [queue, at] of round.dueAt) this.expect(queue, at - transaction.now());
    });
  }

  /** A message that does not get through is a lost job like any other. */
  private send({ queue, addressee, orders }: Shipment): void {
    const { broker } = this.ledger;
    const body = jobsMessages.write(orders);
    (addressee ? broker.broadcast(`worker.${addressee}`, body) : broker.send(`jobs.${queue}`, body)).catch(() => {});
  }

  private async dispatchExpected(): Promise<void> {
    const queues = [...this.expected];
    this.expected.clear();
    if (queues.length > 0) await this.ledger.serve(queues);
  }
}
