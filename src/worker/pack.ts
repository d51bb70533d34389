import { type FlexiqError, toNodeError } from '../base/errors.js';
import type { JobOutcome, Telemetry } from '../base/telemetry.js';
import { type Failure, failureLine, type PackOrder, type PackReport, tokenOf } from '../broker/messages.js';
import { decodeArguments, type PagedResults } from '../runs/arguments.js';
import { INLINE_BYTES, stow } from '../store/stored-values.js';
import type { AttemptPolicy } from '../workflow/precedence.js';
import { Attempt, type AttemptHost } from './attempt.js';
import type { LargeValues } from './large-values.js';
import { encodeResult, judgeFailure } from './outcomes.js';
import type { Handler } from './task-registry.js';

/** Keeps a report well within what the broker takes, however much larger the results are than was expected. */
const MAX_OUTCOMES_LENGTH = 4 * INLINE_BYTES;

/** A pack's part in the acknowledgement of its message, which it stops needing at the first of two events. */
export interface Receipt {
  /** The message held other packs too. */
  shared: boolean;
  /** A heartbeat that names it as running is durable. */
  leased(): void;
  /** The report on it is durable. */
  reported(): void;
}

export interface PackHost {
  readonly values: LargeValues;
  readonly telemetry: Telemetry;
  readonly maxValueBytes: number;
  /** The longest that a job is put off, whatever its backoff. */
  readonly maxRetryMs: number;
  /** A job is taking so long that the pack has given up the ones after it. */
  onOverrun(pack: Pack): void;
  /** A job's last attempt has failed, and its fan-out tolerates none. */
  onFailFast(pack: Pack): void;
  onProgress(): void;
}

/** Runs the jobs of one order, one after another in one slot. Those that it does not get to go back unspent. */
export class Pack implements AttemptHost {
  /** The job that is running. */
  attempt?: Attempt;
  private readonly outcomes: string[] = [];
  private outcomesLength = 0;
  private readonly times: number[] = [];
  /** On the monotonic clock: when the first job started, and when the latest one did. */
  private startedAt?: number;
  private lastStartAt = 0;
  private closed = false;
  /** One timer serves all the attempts. */
  private timeout?: NodeJS.Timeout;
  /** What a paged fan-in gets ahead of its other arguments. */
  private results?: PagedResults;

  constructor(
    public order: PackOrder,
    private readonly host: PackHost,
    /** Absent for one that was sent to this worker directly. */
    readonly receipt?: Receipt,
  ) {}

  get elapsedMs(): number {
    return this.startedAt === undefined ? 0 : performance.now() - this.startedAt;
  }

  get lastStartAgoMs(): number {
    return this.startedAt === undefined ? 0 : performance.now() - this.lastStartAt;
  }

  /** @param announce Awaited before the first job, which by then shows as running. */
  async run(handler: Handler, policy: AttemptPolicy, announce?: () => Promise<void>): Promise<void> {
    const { first, count, budgetMs } = this.order;
    if (this.closed) return;
    let attempt = (this.attempt = new Attempt(this, first));
    let budget: NodeJS.Timeout | undefined;
    try {
      await announce?.();
      await this.fetchArguments(attempt);
      if (this.closed) return;
      this.start();
      if (count > 1) budget = setTimeout(() => this.overrun(), budgetMs);
      for (let index = first; index < first + count && !this.closed; index++) {
        if (index > first) attempt = this.attempt = new Attempt(this, index);
        try {
          this.record('completed', await this.traceJob(attempt, handler, policy));
        } catch (thrown) {
          this.fail(attempt, thrown, policy);
        }
      }
    } catch (thrown) {
      this.start();
      this.fail(attempt, thrown, policy);
    } finally {
      clearTimeout(budget);
      clearTimeout(this.timeout);
      this.attempt = undefined;
    }
  }

  /** Starts no more jobs. */
  close(): void {
    this.closed = true;
  }

  abort(reason: FlexiqError): void {
    this.close();
    this.attempt?.abort(reason);
  }

  abandon(reason: FlexiqError): void {
    this.close();
    this.attempt?.abandon(reason);
  }

  report(running = false): PackReport {
    const { order, outcomes, times, elapsedMs, lastStartAgoMs } = this;
    return { ...tokenOf(order), outcomes: [...outcomes], times: [...times], elapsedMs, lastStartAgoMs, running };
  }

  /**
   * Lets go of its values once it has been reported on. V8 keeps what a long-lived Map once held until its next full
   * collection, which would otherwise double the heap of a busy worker.
   */
  discard(): void {
    this.order = { ...this.order, values: [] };
    this.results = undefined;
    this.outcomes.length = this.times.length = 0;
  }

  readInput(): Promise<unknown> {
    return this.host.values.readInput(this.order);
  }

  onProgress(): void {
    this.host.onProgress();
  }

  private async fetchArguments(attempt: Attempt): Promise<void> {
    const { order, host } = this;
    if (order.values.length === 0) order.values = await host.values.readValues(order, attempt.signal);
    if (order.paged) this.results = await host.values.readResults(order, attempt.signal);
  }

  private traceJob(attempt: Attempt, handler: Handler, policy: AttemptPolicy): Promise<string> {
    const { trace, task, queue, runId, attempts } = this.order;
    if (!trace) return this.runJob(attempt, handler, policy);
    const job = { task, queue, runId, nodeName: attempt.nodeName, attempt: attempts + 1 };
    return this.host.telemetry.traceJob(trace, job, () => this.runJob(attempt, handler, policy));
  }

  /** Resolves to the stowed result. */
  private async runJob(attempt: Attempt, handler: Handler, { timeoutMs }: AttemptPolicy): Promise<string> {
    const { values, first, kind, batchSize, rootId } = this.order;
    const args = decodeArguments(values, attempt.index - first, kind, batchSize);
    const batchItems = batchSize && (args[0] as unknown[]).length;
    this.lastStartAt = performance.now();
    if (timeoutMs > 0)
      this.timeout = this.timeout?.refresh() ?? setTimeout(() => this.attempt?.timeOut(timeoutMs), timeoutMs);
    const result = await attempt.call(handler, this.results ? [this.results, ...args] : args);
    attempt.returned = true;
    const { text, chunks } = stow(rootId, encodeResult(result, this.host.maxValueBytes, batchItems));
    if (chunks.length > 0) await this.host.values.write(chunks);
    return text;
  }

  private fail({ nodeName, reason, returned }: Attempt, thrown: unknown, policy: AttemptPolicy): void {
    const { order, host } = this;
    const record = (outcome: JobOutcome, failure: Failure) => this.record(outcome, failureLine(failure));
    if (reason?.code === 'shutdown') return;
    if (reason?.code === 'cancelled')
      return record('cancelled', { error: toNodeError(reason, nodeName), retryInMs: 0 });

    // A result that cannot be stored would be the same on another attempt.
    const { error, retryInMs } = judgeFailure({ order, nodeName, thrown, permanent: returned }, policy);
    if (retryInMs !== undefined) {
      return record(error ? 'retried' : 'deferred', { error, retryInMs: Math.min(retryInMs, host.maxRetryMs) });
    }
    record('failed', { error });
    if (order.kind === 'fanOut' && !order.tolerant) host.onFailFast(this);
  }

  private start(): void {
    this.lastStartAt = this.startedAt = performance.now();
    this.times.push(Date.now());
  }

  private record(outcome: JobOutcome, text: string): void {
    const now = performance.now();
    this.host.telemetry.jobEnded(this.order, outcome, now - this.lastStartAt);
    this.outcomes.push(text);
    this.times.push(Date.now());
    this.outcomesLength += text.length;
    if (this.outcomesLength > MAX_OUTCOMES_LENGTH || now - this.startedAt! > this.order.budgetMs) this.close();
  }

  private overrun(): void {
    this.close();
    this.host.onOverrun(this);
  }
}
