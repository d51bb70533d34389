import { Logger } from '@nestjs/common';
import { Batcher } from '../base/batcher.js';
import { FlexiqError, hasCode, messageOf } from '../base/errors.js';
import { Loop } from '../base/loop.js';
import type { Subscription } from '../broker/broker.js';
import { endedMessages, logUnreadable } from '../broker/messages.js';
import { runNotFound } from '../runs/changes.js';
import type { Ledger } from '../runs/ledger.js';
import { findNotRunning, readRuns } from '../store/queries/runs.js';
import type { Sql } from '../store/sql.js';
import { progressOf, type Run } from '../workflow/state.js';
import { readRunResults } from './node-values.js';
import type { WaitOptions } from './options.js';
import { statusOf, type WorkflowRun } from './views.js';

const POLL_MS = 1_000;
/** The poll slows down with the number of runs, so that its cost stays flat. */
const POLL_MS_PER_RUN = 2;
const PROGRESS_MS = 200;
const BATCH_RUNS = 1_000;

interface Waiter {
  settle(outcome: () => WorkflowRun): void;
  show?(run: Run): void;
}

/** Every pending `wait()` of this process. They share one subscription to the broadcast, and one poll behind it. */
export class Waiters {
  private readonly waiters = new Map<string, Set<Waiter>>();
  private readonly watched = new Set<string>();
  /** Runs whose results are being read. */
  private readonly settling = new Set<string>();
  /** Runs that started in this turn of the event loop. If one has ended unheard already, the poll will tell. */
  private readonly justStarted = new Set<string>();
  private subscription?: Subscription;
  private closed = false;
  private readonly poll = new Loop({ name: 'Polling for ended runs', intervalMs: Infinity, run: () => this.pollAll() });
  private readonly watch = new Loop({ name: 'Reading progress', intervalMs: Infinity, run: () => this.showProgress() });
  private readonly checks = new Batcher<string>({ capacity: BATCH_RUNS, flush: (runIds) => this.checkAll(runIds) });

  constructor(private readonly ledger: Ledger) {
    ledger.onCreated = (runs) => {
      if (this.justStarted.size === 0) setImmediate(() => this.justStarted.clear());
      for (const { id, state } of runs) if (state === 'running') this.justStarted.add(id);
    };
    ledger.onEnded = (runs, sql) => void this.settleEnded(runs, sql);
  }

  wait(runId: string, { timeoutMs, signal, onProgress }: WaitOptions): Promise<WorkflowRun> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.closed) throw closedError();
      const waiter: Waiter = {
        show: onProgress && progressReporter(onProgress),
        settle: (outcome) => {
          clearTimeout(timer);
          signal?.removeEventListener('abort', onAbort);
          this.remove(runId, waiter);
          try {
            resolve(outcome());
          } catch (error) {
            reject(error as Error);
          }
        },
      };
      const onAbort = () => waiter.settle(failing(signal!.reason));
      const onTimeout = () => waiter.settle(failing(timedOut(runId, timeoutMs!)));
      const timer = timeoutMs === undefined ? undefined : setTimeout(onTimeout, timeoutMs);
      signal?.addEventListener('abort', onAbort);
      this.add(runId, waiter);
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const runId of this.waiters.keys()) this.settle(runId, failing(closedError()));
    void this.poll.stop();
    void this.watch.stop();
    await this.subscription?.close();
  }

  private add(runId: string, waiter: Waiter): void {
    this.subscription ??= this.subscribe();
    this.waiters.set(runId, (this.waiters.get(runId) ?? new Set<Waiter>()).add(waiter));
    if (!this.justStarted.has(runId)) this.check(runId);
    this.poll.wake(this.pollMs);
    if (!waiter.show) return;
    this.watched.add(runId);
    this.watch.wake();
  }

  private remove(runId: string, waiter: Waiter): void {
    const waiters = this.waiters.get(runId);
    if (!waiters?.delete(waiter) || waiters.size > 0) return;
    this.waiters.delete(runId);
    this.watched.delete(runId);
  }

  private subscribe(): Subscription {
    this.poll.start();
    this.watch.start();
    return this.ledger.broker.listen(['ended'], {
      onListening: () => this.poll.wake(),
      onMessage: (body) => {
        const runIds = endedMessages.read(body);
        if (!runIds) logUnreadable(body, 'the control exchange');
        for (const runId of runIds ?? []) this.check(runId);
      },
    });
  }

  private get pollMs(): number {
    return POLL_MS + POLL_MS_PER_RUN * this.waiters.size;
  }

  private async pollAll(): Promise<number> {
    if (this.waiters.size === 0) return Infinity;
    for (const runId of await findNotRunning(this.ledger.database, [...this.waiters.keys()])) this.check(runId);
    return this.pollMs;
  }

  private async showProgress(): Promise<number> {
    if (this.watched.size === 0) return Infinity;
    for (const run of await readRuns(this.ledger.database, [...this.watched])) {
      for (const waiter of this.waiters.get(run.id) ?? []) waiter.show?.(run);
    }
    return PROGRESS_MS + this.watched.size;
  }

  /** For a run that may have ended. If the check fails, the poll repeats it. */
  private check(runId: string): void {
    if (this.waiters.has(runId) && !this.settling.has(runId)) this.checks.add(runId).catch(() => {});
  }

  private async checkAll(runIds: string[]): Promise<void> {
    const { database } = this.ledger;
    const unseen = new Set(runIds);
    const runs = await readRuns(database, [...unseen]);
    for (const { id } of runs) unseen.delete(id);
    for (const runId of unseen) this.settle(runId, failing(runNotFound(runId)));
    const ended = runs.filter(({ state }) => state !== 'running');
    await this.settleEnded(ended, database);
  }

  private async settleEnded(runs: Run[], sql: Sql): Promise<void> {
    const awaited = runs.filter(({ id }) => this.waiters.has(id) && !this.settling.has(id));
    for (const { id } of awaited) this.settling.add(id);
    await this.deliver(awaited, sql);
    for (const { id } of awaited) this.settling.delete(id);
  }

  private async deliver(runs: Run[], sql: Sql): Promise<void> {
    try {
      const results = await readRunResults(sql, runs, this.ledger.limits);
      for (const [position, run] of runs.entries()) {
        for (const waiter of this.waiters.get(run.id) ?? []) waiter.show?.(run);
        this.settle(run.id, () => ({ ...statusOf(run), result: results[position]!() }));
      }
    } catch (error) {
      if (hasCode(error, 'DATABASE_UNAVAILABLE')) return;
      if (runs.length === 1) this.settle(runs[0]!.id, failing(error));
      else for (const run of runs) await this.deliver([run], sql);
    }
  }

  private settle(runId: string, outcome: () => WorkflowRun): void {
    for (const waiter of this.waiters.get(runId) ?? []) waiter.settle(outcome);
  }
}

/** Calls `onProgress` when the progress has changed. What that throws is not the run's failure, nor the wait's. */
function progressReporter(onProgress: NonNullable<WaitOptions['onProgress']>): (run: Run) => void {
  let last: string | undefined;
  return (run) => {
    const progress = progressOf(run);
    if (last === (last = JSON.stringify(progress))) return;
    (async () => onProgress(progress))().catch((error: unknown) =>
      new Logger('Flexiq').error(`onProgress for run ${run.id} threw: ${messageOf(error)}`),
    );
  };
}

function failing(error: unknown): () => never {
  return () => {
    throw error;
  };
}

function timedOut(runId: string, timeoutMs: number): FlexiqError {
  return new FlexiqError(
    'WAIT_TIMEOUT',
    `wait() timed out: run ${runId} did not end within ${timeoutMs} ms. It goes on.`,
  );
}

export function closedError(): FlexiqError {
  return new FlexiqError('CLOSED', 'The application has shut down. Runs go on, and any process can get their handles.');
}
