import { validate as isUuid } from 'uuid';
import { succeedsWithin } from '../base/within.js';
import { type Changes, runNotFound } from '../runs/changes.js';
import { prepareRun } from '../runs/create.js';
import type { Ledger } from '../runs/ledger.js';
import type { Database } from '../store/database.js';
import { listRuns, readRuns } from '../store/queries/runs.js';
import type { Sql } from '../store/sql.js';
import { encodeValue } from '../store/stored-values.js';
import type { JobOptions, Limits, Plan } from '../workflow/plan.js';
import type { Run } from '../workflow/state.js';
import { WorkflowHandle } from './handle.js';
import { NodeReader, readActivity } from './nodes.js';
import type { CheckedListOptions, CheckedSubmitOptions, WaitOptions } from './options.js';
import { Submitter } from './submitter.js';
import { type RunStatus, statusOf, type WorkflowRun } from './views.js';
import { closedError, Waiters } from './waiters.js';

const CLOSE_MS = 2_000;

/** Submits and reads runs. It needs no worker or tracker in its process, and reads need no broker. */
export class Client {
  readonly database: Database;
  readonly limits: Limits;
  /** Sees each plan before it is stored. */
  onSubmit?: (plan: Plan, defaults: JobOptions) => void;
  private readonly submitter: Submitter;
  private readonly waiters: Waiters;
  private closed = false;

  constructor(private readonly ledger: Ledger) {
    this.database = ledger.database;
    this.limits = ledger.limits;
    this.submitter = new Submitter(ledger);
    this.waiters = new Waiters(ledger);
  }

  async submit(plan: Plan, options: CheckedSubmitOptions): Promise<WorkflowHandle> {
    const { input, idempotencyKey, manager, delayMs, queue, priority } = options;
    if (this.closed) throw closedError();
    const defaults = { queue, priority };
    const encoded = input === undefined ? undefined : encodeValue(input, this.limits.maxValueBytes, 'input');
    this.onSubmit?.(plan, defaults);
    const runId = await this.ledger.telemetry.traceSubmit(plan.name, (trace) => {
      const submission = prepareRun({ plan, defaults, idempotencyKey, delayMs, trace }, encoded);
      return manager ? this.submitter.submitWith(manager, submission) : this.submitter.submit(submission);
    });
    return new WorkflowHandle(this, runId);
  }

  /** An id that names no run shows when the handle is used, as it does when a run is deleted later. */
  handle(runId: string): WorkflowHandle {
    return new WorkflowHandle(this, String(runId).trim().toLowerCase());
  }

  async list(options: CheckedListOptions): Promise<RunStatus[]> {
    if (this.closed) throw closedError();
    return (await this.database.snapshot((snapshot) => listRuns(snapshot, options))).map(statusOf);
  }

  async readRun(runId: string, sql: Sql = this.database): Promise<Run> {
    const [run] = await readRuns(sql, [this.usable(runId)]);
    if (!run) throw runNotFound(runId);
    return run;
  }

  /** Reads the nodes of a run as they all were at one moment. */
  async inspect<Result>(runId: string, read: (nodes: NodeReader) => Promise<Result>): Promise<Result> {
    this.usable(runId);
    return this.database.snapshot(async (snapshot) => {
      const [run, roster] = await Promise.all([this.readRun(runId, snapshot), this.ledger.rosters.read(snapshot)]);
      return read(new NodeReader(snapshot, run, roster, await readActivity(snapshot, run)));
    });
  }

  wait(runId: string, options: WaitOptions): Promise<WorkflowRun> {
    return this.waiters.wait(this.usable(runId), options);
  }

  async change(runId: string, work: (changes: Changes, runId: string) => Promise<void>): Promise<void> {
    this.usable(runId);
    await this.ledger.change((changes) => work(changes, runId));
  }

  /** Rejects every `wait()`, pending or to come. The rest keeps working. */
  stopWaiting(): Promise<void> {
    return this.waiters.close();
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([succeedsWithin(CLOSE_MS, this.submitter.close()), this.waiters.close()]);
  }

  private usable(runId: string): string {
    if (this.closed) throw closedError();
    if (!isUuid(runId)) throw runNotFound(runId);
    return runId;
  }
}
