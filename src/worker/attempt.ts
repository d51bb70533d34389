import { isObservable } from 'rxjs';
import { FlexiqError } from '../base/errors.js';
import type { PackOrder } from '../broker/messages.js';
import { itemsAt } from '../runs/arguments.js';
import { nodeKeyOf, nodeNameOf } from '../workflow/children.js';
import { type Job, jobContext } from './current-job.js';
import { lastValueOf } from './last-value.js';
import type { Handler } from './task-registry.js';

export interface AttemptHost {
  readonly order: PackOrder;
  readInput(): Promise<unknown>;
  onProgress(): void;
}

/** One call of a handler. Most are over in microseconds, so its job and signal are made only when needed. */
export class Attempt {
  progress: number | null = null;
  /** Why it was aborted. */
  reason?: FlexiqError;
  /** The handler has returned, so what fails now is the storing of its result. */
  returned = false;
  private readonly order: PackOrder;
  private built?: Job;
  private controller?: AbortController;
  private giveUp?: (reason: FlexiqError) => void;

  constructor(
    private readonly host: AttemptHost,
    readonly index: number,
  ) {
    this.order = host.order;
  }

  get nodeName(): string {
    return nodeNameOf(this.order, this.index);
  }

  get job(): Job {
    return (this.built ??= this.buildJob());
  }

  get signal(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController();
      if (this.reason) this.controller.abort(this.reason);
    }
    return this.controller.signal;
  }

  /** Returns or throws what the handler does; a promise if it is not done yet. */
  call(handler: Handler, args: unknown[]): unknown {
    return jobContext.run(this, () => {
      const returned = this.subscribe(handler(...args));
      if (!isThenable(returned)) return returned;
      return new Promise((resolve, reject) => {
        this.giveUp = reject;
        returned.then((value) => resolve(this.subscribe(value)), reject);
      });
    });
  }

  timeOut(timeoutMs: number): void {
    if (!this.returned) this.abandon(timedOut(timeoutMs));
  }

  /** Asks the handler to stop. A result that it still returns is kept. */
  abort(reason: FlexiqError): void {
    this.reason ??= reason;
    this.controller?.abort(reason);
  }

  /** Aborts, and waits no longer: a handler cannot be stopped, and one that ignores its signal must not hang a run. */
  abandon(reason: FlexiqError): void {
    this.giveUp?.(reason);
    this.abort(reason);
  }

  private subscribe(returned: unknown): unknown {
    return isObservable(returned) ? lastValueOf(returned, this.signal) : returned;
  }

  private buildJob(): Job {
    const { runId, kind, attempts, keyScope, values, first, batchSize } = this.order;
    const key = () => nodeKeyOf(keyScope, this.nodeName, itemsAt(values, this.index - first, batchSize));
    const signal = () => this.signal;
    return {
      runId,
      nodeName: this.nodeName,
      index: kind === 'fanOut' ? this.index : undefined,
      attempt: attempts + 1,
      get idempotencyKey() {
        return key();
      },
      get signal() {
        return signal();
      },
      progress: (fraction) => {
        // Progress is only shown, so a slip in it, such as 0 / 0, is not worth failing a job for.
        if (!Number.isFinite(fraction)) return;
        this.progress = Math.min(Math.max(fraction, 0), 1);
        this.host.onProgress();
      },
      input: () => this.host.readInput(),
    };
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

function timedOut(timeoutMs: number): FlexiqError {
  return new FlexiqError(
    'timeout',
    `The attempt timed out after ${timeoutMs} ms. If it needs longer, raise timeoutMs.`,
  );
}
