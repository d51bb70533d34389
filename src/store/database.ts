import pg from 'pg';
import type { DataSource, QueryRunner } from 'typeorm';
import { hasCode } from '../base/errors.js';
import { Outage } from '../base/outage.js';
import { execute, lostALock, unavailable } from './connection.js';
import { queryOne, type Sql, type Transaction } from './sql.js';
import { OpenTransaction } from './transaction.js';

export interface DatabaseOptions {
  namespace: string;
  /** Names the server in the log. */
  label: string;
  /**
   * How long a transaction may sit idle before the server ends it; 0 for ever. A handler in the same process can
   * block the event loop while locks are held, and other replicas must not wait on that.
   */
  idleTimeoutMs: number;
}

/**
 * Statements are written to find their rows by index. These settings hold the planner to that, so that a plan made
 * for an empty table is still right for a huge one, and can be made once.
 */
const PLANNER = {
  plan_cache_mode: 'force_generic_plan',
  enable_seqscan: 'off',
  enable_bitmapscan: 'off',
  enable_hashjoin: 'off',
  enable_mergejoin: 'off',
  jit: 'off',
};

const GATHERED_BYTES = 2 ** 15;

const CLOCK = `date_part('epoch', clock_timestamp()) * 1000`;
/** For this long, the last reading of the database's clock serves a new transaction until it has its own. */
const CLOCK_FRESH_MS = 1_000;

/** The module's DataSource, as the engine uses it: raw statements, pipelined, with nothing kept in the session. */
export class Database implements Sql {
  readonly schema: string;
  readonly lockTimeoutMs: number;
  private readonly outage: Outage;
  private readonly prologue: string;
  private readonly statementNames = new Map<string, string>();
  /** The connections that have a server process of their own, where a prepared statement stays. */
  private readonly direct = new WeakSet<pg.Client>();
  private readonly lastJoined = new WeakMap<pg.ClientBase, Promise<unknown>>();
  private clock = { readAt: -Infinity, offset: 0 };

  constructor(
    private readonly dataSource: { driver: Pick<DataSource['driver'], 'obtainMasterConnection'> },
    { namespace, label, idleTimeoutMs }: DatabaseOptions,
  ) {
    this.schema = pg.escapeIdentifier(namespace);
    this.outage = new Outage(label);
    this.lockTimeoutMs = 2 * idleTimeoutMs;
    const settings = {
      ...PLANNER,
      idle_in_transaction_session_timeout: idleTimeoutMs,
      lock_timeout: this.lockTimeoutMs,
    };
    const assignments = Object.entries(settings).map(([name, value]) => `set_config('${name}', '${value}', true)`);
    this.prologue = `SELECT ${CLOCK} AS now, pg_backend_pid() AS pid, ${assignments.join(' || ')}`;
  }

  query<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.withClient((client) => execute<Row>(client, text, values));
  }

  transaction<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    return this.within('BEGIN ISOLATION LEVEL READ COMMITTED', work);
  }

  /** Several reads that must agree with each other. */
  snapshot<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    return this.within('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY', work);
  }

  /** Tries `work` again for as long as the database is unavailable, or until `signal` aborts. */
  async persist<Result>(work: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (!hasCode(error, 'DATABASE_UNAVAILABLE')) throw error;
        await this.outage.pause(signal);
      }
    }
  }

  /** Works in the transaction that a caller has open. Its settings and its end are the caller's. */
  async join<Result>(runner: QueryRunner, work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    const client = (await runner.connect()) as pg.ClientBase;
    // That client is not pipelined, so statements take turns. Its errors go to the caller as the driver gave them.
    const send = async <Row>(text: string, values?: unknown[]) => {
      const next = () => execute<Row>(client, text, values);
      const rows = this.lastJoined.get(client)?.then(next, next) ?? next();
      this.lastJoined.set(client, rows);
      return rows.catch((error: Error) => Promise.reject(hasCode(error, 'DATABASE_UNAVAILABLE') ? error.cause : error));
    };
    const [clock] = await send<{ now: number }>(`SELECT ${CLOCK} AS now`);
    const transaction = new OpenTransaction(this.schema, send, clock!.now - performance.now());
    const result = await work(transaction);
    await transaction.end();
    return result;
  }

  /** BEGIN travels with the first statements of `work`, and COMMIT with the last. */
  private within<Result>(begin: string, work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    return this.withClient(async (client) => {
      const send = <Row>(text: string, values?: unknown[]) => {
        gatherWrites(client);
        return execute<Row>(client, text, values, values && this.direct.has(client) ? this.nameOf(text) : undefined);
      };
      const isClockFresh = performance.now() - this.clock.readAt < CLOCK_FRESH_MS;
      const transaction = new OpenTransaction(this.schema, send, isClockFresh ? this.clock.offset : -Infinity);
      try {
        transaction.write(begin);
        const prepared = this.prepare(client, transaction);
        if (!isClockFresh) await prepared;
        const [result] = await Promise.all([work(transaction), prepared]);
        transaction.write('COMMIT');
        await transaction.end();
        return result;
      } catch (error) {
        await Promise.allSettled([transaction.end(), client.query('ROLLBACK')]);
        throw error;
      }
    });
  }

  private async prepare(client: pg.Client, transaction: OpenTransaction): Promise<void> {
    const { now, pid } = await queryOne<{ now: number; pid: number }>(transaction, this.prologue, []);
    const readAt = performance.now();
    this.clock = { readAt, offset: now - readAt };
    transaction.observeClock(this.clock.offset);
    // A pooler makes up the process id that it gives to its clients.
    if ('processID' in client && client.processID === pid) this.direct.add(client);
  }

  private async withClient<Result>(work: (client: pg.Client) => Promise<Result>): Promise<Result> {
    const [client, release] = (await this.dataSource.driver.obtainMasterConnection().catch((error: unknown) => {
      this.outage.report(error);
      throw unavailable(error);
    })) as [pg.Client, (discard?: boolean) => void];
    try {
      const result = await work(client);
      this.outage.end();
      release();
      return result;
    } catch (error) {
      const lost = hasCode(error, 'DATABASE_UNAVAILABLE') && !lostALock(error);
      if (lost) this.outage.report(error.cause);
      release(lost);
      throw error;
    }
  }

  private nameOf(text: string): string {
    let name = this.statementNames.get(text);
    if (!name) this.statementNames.set(text, (name = `flexiq_${this.statementNames.size}`));
    return name;
  }
}

/**
 * Statements sent in one tick share a system call, which costs more than the server's work on most of them. Large ones
 * leave at once, so that the server works on each while the next is being encoded.
 */
function gatherWrites({ connection: { stream } }: pg.Client): void {
  if (stream.writableCorked === 0) process.nextTick(() => stream.uncork());
  else if (stream.writableLength > GATHERED_BYTES) stream.uncork();
  else return;
  stream.cork();
}
