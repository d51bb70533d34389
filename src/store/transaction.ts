import { Memo } from './memo.js';
import type { Transaction } from './sql.js';

export type Send = <Row>(text: string, values?: unknown[]) => Promise<Row[]>;

/** Keeps track of the statements of one transaction, so that a write need not be waited for until the end. */
export class OpenTransaction implements Transaction {
  readonly memo = new Memo();
  private readonly sent: Promise<unknown>[] = [];
  private failure?: Error;
  private ended = false;

  /** @param clockOffset The database's clock less the monotonic one, or a little less than that. */
  constructor(
    readonly schema: string,
    private readonly send: Send,
    private clockOffset: number,
  ) {}

  now(): number {
    return Math.floor(performance.now() + this.clockOffset);
  }

  /** Every reading of the clock is late by the time that it is seen, so the greatest is the best. */
  observeClock(offset: number): void {
    this.clockOffset = Math.max(this.clockOffset, offset);
  }

  query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    // After one branch of the work has failed, another must not go on outside the transaction.
    if (this.ended) return Promise.reject(new Error('The transaction has ended.'));
    // All that follows a failure fails because of it, and would hide it.
    const rows = this.send<Row>(text, values).catch((error: Error) => Promise.reject((this.failure ??= error)));
    this.sent.push(rows);
    return rows;
  }

  write(text: string, values?: unknown[]): void {
    this.query(text, values).catch(() => {});
  }

  /** Takes no more statements, and resolves once all that were sent have succeeded. */
  async end(): Promise<void> {
    this.ended = true;
    await Promise.all(this.sent);
  }
}
