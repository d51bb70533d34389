import { setTimeout as sleep } from 'node:timers/promises';
import type { EntityManager } from 'typeorm';
import { Batcher } from '../base/batcher.js';
import { FlexiqError, hasCode, messageOf } from '../base/errors.js';
import { createRuns, type Submission } from '../runs/create.js';
import type { Ledger } from '../runs/ledger.js';

const BATCH_RUNS = 500;
const RETRY_DELAYS_MS = [0, 100, 500];
const TRANSACTION_WATCH_MS = 5;

interface Pending {
  submission: Submission;
  /** Set once it is stored. */
  runId?: string;
}

/** Stores new runs. Submits that overlap share a transaction, and so a sync to disk. */
export class Submitter {
  private readonly batches = new Batcher<Pending>({ capacity: BATCH_RUNS, flush: (batch) => this.store(batch) });

  constructor(private readonly ledger: Ledger) {}

  /** Resolves to the run's id once the run is durable. */
  async submit(submission: Submission): Promise<string> {
    const pending: Pending = { submission };
    // A large value is slow to write, and others should not wait for it.
    let storing = submission.chunks.length > 0 ? this.store([pending]) : this.batches.add(pending);
    // Trying again is safe even if the commit was cut off, since the id stays the same. Alone, it harms no other.
    for (const delayMs of RETRY_DELAYS_MS) {
      storing = storing.catch(async (error: unknown) => {
        if (delayMs > 0 && !hasCode(error, 'DATABASE_UNAVAILABLE')) throw error;
        await sleep(delayMs);
        await this.store([pending]);
      });
    }
    await storing;
    return pending.runId!;
  }

  /** Stores the run in the transaction that `manager` has open, if it has one. */
  async submitWith(manager: EntityManager, submission: Submission): Promise<string> {
    const runner = manager.queryRunner;
    if (!runner?.isTransactionActive) return this.submit(submission);
    const { result, nudge } = await this.ledger
      .createWithin(runner, (changes) => createRuns(changes, [submission]))
      .catch(explainForeignDatabase);
    // TypeORM tells only the subscribers of the caller's DataSource when a transaction ends, and those are not ours.
    const watch = setInterval(() => {
      if (runner.isTransactionActive && !runner.isReleased) return;
      clearInterval(watch);
      nudge();
    }, TRANSACTION_WATCH_MS).unref();
    return result[0]!;
  }

  drain(): Promise<void> {
    return this.batches.drain();
  }

  private async store(batch: Pending[]): Promise<void> {
    const submissions = batch.map(({ submission }) => submission);
    const runIds = await this.ledger.change((changes) => createRuns(changes, submissions));
    for (const [position, pending] of batch.entries()) pending.runId = runIds[position];
  }
}

function explainForeignDatabase(error: unknown): never {
  const UNDEFINED_TABLE = '42P01';
  if ((error as { code?: string }).code !== UNDEFINED_TABLE) throw error;
  const message = `The "manager" is not on the database that FlexiqModule uses (${messageOf(error)}). Pass one that is.`;
  throw new FlexiqError('INVALID_OPTIONS', message, { cause: error });
}
