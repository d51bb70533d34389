import { setTimeout as sleep } from 'node:timers/promises';
import type { EntityManager, QueryRunner } from 'typeorm';
import { Batcher } from '../base/batcher.js';
import { FlexiqError, hasCode, messageOf } from '../base/errors.js';
import type { Changes } from '../runs/changes.js';
import { createAbsentRuns, createNewRuns, type Submission } from '../runs/create.js';
import type { Ledger } from '../runs/ledger.js';
import { lostALock } from '../store/connection.js';
import { setLockTimeout } from '../store/sql.js';
import { isLight } from '../workflow/plan.js';

const BATCH_RUNS = 500;
const RETRY_DELAYS_MS = [0, 100, 500];
/** A key can be held by a user's transaction for any time, and the wait for it must hold up no batch or connection. */
const KEY_WAIT_MS = 20;
const KEY_RETRY_MS = 100;
const MAX_WATCH_MS = 50;

interface Pending {
  submission: Submission;
  /** An earlier try may have stored it. */
  repeated: boolean;
  /** Set once it is stored. */
  runId?: string;
}

/** Stores new runs. Submits that overlap share a transaction, and so a sync to disk. */
export class Submitter {
  private readonly batches = new Batcher<Pending>({ capacity: BATCH_RUNS, flush: (batch) => this.store(batch) });
  /** Callers' transactions that have runs in them, and the queues that will have work if they commit. */
  private readonly watched = new WeakMap<QueryRunner, Set<string>>();
  private closed = false;

  constructor(private readonly ledger: Ledger) {}

  /** Resolves to the run's id once the run is durable. */
  async submit(submission: Submission): Promise<string> {
    const pending: Pending = { submission, repeated: false };
    const delaysMs = [...RETRY_DELAYS_MS];
    for (; ; pending.repeated = true) {
      const first = !pending.repeated;
      try {
        // Others should not wait for a large value to be written, nor fail twice with a run that spoilt their batch.
        await (first && submission.chunks.length === 0 ? this.batches.add(pending) : this.store([pending]));
        return pending.runId!;
      } catch (error) {
        // Trying again is safe even if the commit was cut off, since the id stays the same.
        const delayMs = lostALock(error) ? KEY_RETRY_MS : delaysMs.shift();
        if (this.closed || delayMs === undefined || !(first || hasCode(error, 'DATABASE_UNAVAILABLE'))) throw error;
        await sleep(delayMs);
      }
    }
  }

  /** Stores the run in the transaction that `manager` has open, if it has one. */
  async submitWith(manager: EntityManager, submission: Submission): Promise<string> {
    const runner = manager.queryRunner;
    if (!runner?.isTransactionActive) return this.submit(submission);
    const { result, queues } = await this.ledger
      .createWithin(runner, (changes) => createAbsentRuns(changes, [submission]))
      .catch(explainForeignDatabase);
    this.nudgeAfter(runner, queues);
    return result[0]!;
  }

  close(): Promise<void> {
    this.closed = true;
    return this.batches.drain();
  }

  private nudgeAfter(runner: QueryRunner, queues: Set<string>): void {
    const watched = this.watched.get(runner);
    this.watched.set(runner, new Set([...(watched ?? []), ...queues]));
    if (watched) return;
    void transactionEnd(runner).then(() => {
      this.ledger.nudge(this.watched.get(runner)!);
      this.watched.delete(runner);
    });
  }

  private async store(batch: Pending[]): Promise<void> {
    const submissions = batch.map(({ submission }) => submission);
    const keyed = submissions.some(({ idempotencyKey }) => idempotencyKey !== undefined);
    const runIds = await this.ledger.change(async (changes) => {
      if (keyed || batch.some(({ repeated }) => repeated)) return this.createAbsent(changes, submissions);
      createNewRuns(changes, submissions);
      if (submissions.every(({ plan }) => isLight(plan)))
        changes.lockEarlyIfSmall(submissions.map(({ input }) => input ?? ''));
      return submissions.map(({ id }) => id);
    });
    for (const [position, pending] of batch.entries()) pending.runId = runIds[position];
  }

  private async createAbsent(changes: Changes, submissions: Submission[]): Promise<string[]> {
    setLockTimeout(changes.transaction, KEY_WAIT_MS);
    const runIds = await createAbsentRuns(changes, submissions);
    setLockTimeout(changes.transaction, this.ledger.database.lockTimeoutMs);
    return runIds;
  }
}

/** TypeORM tells only the subscribers of the caller's DataSource when a transaction ends, and those are not ours. */
async function transactionEnd(runner: QueryRunner): Promise<void> {
  for (
    let pauseMs = 1;
    runner.isTransactionActive && !runner.isReleased;
    pauseMs = Math.min(1.5 * pauseMs, MAX_WATCH_MS)
  ) {
    await sleep(pauseMs, undefined, { ref: false });
  }
}

function explainForeignDatabase(error: unknown): never {
  const UNDEFINED_TABLE = '42P01';
  if ((error as { code?: string }).code !== UNDEFINED_TABLE) throw error;
  const message = `The "manager" is not on the database that FlexiqModule uses (${messageOf(error)}). Pass one that is.`;
  throw new FlexiqError('INVALID_OPTIONS', message, { cause: error });
}
