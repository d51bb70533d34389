import { type FlexiqError, toNodeError } from '../base/errors.js';
import type { Failure, JobsMessage, PackReport } from '../broker/messages.js';
import { decodeArguments } from '../runs/arguments.js';
import { FAILURE_MARK } from '../store/queries/nodes.js';
import { INLINE_BYTES, stow } from '../store/stored-values.js';
import type { AttemptPolicy } from '../workflow/precedence.js';
import { Attempt, type AttemptHost } from './attempt.js';
import type { Receipt } from './intake.js';
import type { LargeValues } from './large-values.js';
import { encodeResult, judgeFailure } from './outcomes.js';
import type { Handler } from './task-registry.js';

/** Keeps a report well within what the broker takes, however much larger the results are than was expected. */
const MAX_OUTCOMES_LENGTH = 4 * INLINE_BYTES;

export interface PackHost {
  readonly values: LargeValues;
  readonly maxValueBytes: number;
  /** The longest that a job is put off, whatever its backoff. */
  readonly maxRetryMs: number;
  /** A job is taking so long that the pack has given up the ones after it. */
  onOverrun(pack: Pack): void;
  /** A job's last attempt has failed, and its fan-out tolerates none. */
  onFailFast(pack: Pack): void;
  onProgress(): void;
}

/** Runs the jobs of one message, one after another in one slot. Those that it does not get to go back unspent. */
export class Pack implements AttemptHost {
  /** The job that is running, from when its handler is about to be called. */
  attempt?: Attempt;
  private readonly outcomes: string[] = [];
  private outcomesLength = 0;
  private readonly times: number[] = [];
  private startedAt?: number;
  private closed = false;

  constructor(
    readonly message: JobsMessage,
    private readonly host: PackHost,
    /** Absent for a message that was sent to this worker directly. */
    readonly receipt?: Receipt,
  ) {}

  get elapsedMs(): number {
    return this.startedAt === undefined ? 0 : performance.now() - this.startedAt;
  }

  /** @param announce Awaited before the first job, which by then shows as running. */
  async run(handler: Handler, policy: AttemptPolicy, announce?: () => Promise<void>): Promise<void> {
    const { first, count, budgetMs, kind, batchSize, stream } = this.message;
    if (this.closed) return;
    let attempt = (this.attempt = new Attempt(this, first));
    let { values } = this.message;
    let results: AsyncIterable<unknown> | undefined;
    try {
      if (announce) await announce();
      if (values.length === 0) values = await this.host.values.readValues(this.message, attempt.signal);
      if (stream) results = await this.host.values.openStream(this.message, attempt.signal);
    } catch (thrown) {
      this.start();
      if (!this.closed) this.record(this.fail(attempt, thrown, policy, false));
      this.close();
    }

    this.start();
    const budget = count > 1 ? setTimeout(() => this.overrun(), budgetMs) : undefined;
    for (let offset = 0; offset < count && !this.closed; offset++) {
      if (offset > 0) attempt = this.attempt = new Attempt(this, first + offset);
      let returned = false;
      try {
        const args = decodeArguments(values, offset, kind, batchSize);
        const batchItems = batchSize && (args[0] as unknown[]).length;
        let result = attempt.call(handler, results ? [results, ...args] : args, policy.timeoutMs);
        if (result instanceof Promise) result = await result;
        returned = true;
        const { text, chunks } = stow(this.message.rootId, encodeResult(result, this.host.maxValueBytes, batchItems));
        if (chunks.length > 0) await this.host.values.write(chunks);
        this.record(text);
      } catch (thrown) {
        if (attempt.reason?.code !== 'shutdown') this.record(this.fail(attempt, thrown, policy, returned));
      }
    }
    clearTimeout(budget);
    this.attempt = undefined;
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
    const { id, rootId, runId, step, generation, first, attempts, queue, task } = this.message;
    const progress = { outcomes: [...this.outcomes], times: [...this.times], elapsedMs: this.elapsedMs, running };
    return { id, rootId, runId, step, generation, first, attempts, queue, task, ...progress };
  }

  readInput(): Promise<unknown> {
    return this.host.values.readInput(this.message);
  }

  onProgress(): void {
    this.host.onProgress();
  }

  private start(): void {
    if (this.startedAt !== undefined) return;
    this.startedAt = performance.now();
    this.times.push(Date.now());
  }

  private record(outcome: string): void {
    this.outcomes.push(outcome);
    this.times.push(Date.now());
    this.outcomesLength += outcome.length;
    if (this.outcomesLength > MAX_OUTCOMES_LENGTH || this.elapsedMs > this.message.budgetMs) this.close();
  }

  private fail({ nodeName, reason }: Attempt, thrown: unknown, policy: AttemptPolicy, permanent: boolean): string {
    const { message } = this;
    const failure: Failure =
      reason?.code === 'cancelled'
        ? { error: toNodeError(reason, nodeName), retryInMs: 0 }
        : judgeFailure({ message, nodeName, thrown, permanent }, policy);
    if (failure.retryInMs !== undefined) failure.retryInMs = Math.min(failure.retryInMs, this.host.maxRetryMs);
    else if (message.kind === 'fanOut' && !message.tolerant) this.host.onFailFast(this);
    return FAILURE_MARK + JSON.stringify(failure);
  }

  private overrun(): void {
    this.close();
    this.host.onOverrun(this);
  }
}
