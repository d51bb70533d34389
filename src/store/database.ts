import pg from 'pg';
import type { DataSource, EntityManager } from 'typeorm';
import { hasCode } from '../base/errors.js';
import { Outage } from '../base/outage.js';
import { execute, lostALock, unavailable } from './connection.js';
import { millis, type Sql, type Transaction } from './sql.js';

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

/** The module's DataSource, as the engine uses it: raw statements, pipelined, with nothing kept in the session. */
export class Database implements Sql {
  readonly schema: string;
  private readonly outage: Outage;
  private readonly prologue: string;
  private readonly statementNames = new Map<string, string>();
  /** Whether each connection is a server process of its own, where a prepared statement stays. */
  private readonly direct = new WeakMap<pg.ClientBase, boolean>();

  constructor(
    private readonly dataSource: { driver: Pick<DataSource['driver'], 'obtainMasterConnection'> },
    { namespace, label, idleTimeoutMs }: DatabaseOptions,
  ) {
    this.schema = pg.escapeIdentifier(namespace);
    this.outage = new Outage(label);
    const settings = {
      ...PLANNER,
      idle_in_transaction_session_timeout: idleTimeoutMs,
      lock_timeout: 2 * idleTimeoutMs,
    };
    const assignments = Object.entries(settings).map(([name, value]) => `set_config('${name}', '${value}', true)`);
    this.prologue = `SELECT ${millis('clock_timestamp()')} - 1 AS now, pg_backend_pid() AS pid, ${assignments.join(', ')}`;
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

  /** The transaction that a caller has open, if there is one. Its settings and its end are the caller's. */
  async join({ queryRunner }: EntityManager): Promise<Transaction | undefined> {
    if (!queryRunner?.isTransactionActive) return undefined;
    const client = (await queryRunner.connect()) as pg.ClientBase;
    let last: Promise<unknown> = Promise.resolve();
    // That client is not pipelined, so statements take turns.
    const query = <Row>(text: string, values?: unknown[]) => {
      const rows = last.then(() => execute<Row>(client, text, values));
      last = rows;
      return rows;
    };
    const [clock] = await query<{ now: number }>(`SELECT ${millis('clock_timestamp()')} - 1 AS now`);
    return { schema: this.schema, query, now: ticking(clock!.now) };
  }

  private within<Result>(begin: string, work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    return this.withClient(async (client) => {
      let open = true;
      const query = <Row>(text: string, values?: unknown[]) =>
        // After one branch of `work` has failed, another must not go on outside the transaction.
        open
          ? execute<Row>(client, text, values, values && this.direct.get(client) ? this.nameOf(text) : undefined)
          : Promise.reject(new Error('The transaction has ended.'));
      try {
        const [, [session]] = await Promise.all([query(begin), query<{ now: number; pid: number }>(this.prologue, [])]);
        // A pooler makes up the process id that it gives to its clients.
        this.direct.set(client, 'processID' in client && client.processID === session!.pid);
        const result = await work({ schema: this.schema, query, now: ticking(session!.now) });
        await query('COMMIT');
        return result;
      } catch (error) {
        open = false;
        await client.query('ROLLBACK').catch(ignore);
        throw error;
      }
    });
  }

  private async withClient<Result>(work: (client: pg.ClientBase) => Promise<Result>): Promise<Result> {
    const [client, release] = (await this.dataSource.driver.obtainMasterConnection().catch((error: unknown) => {
      this.outage.report(error);
      throw unavailable(error);
    })) as [pg.ClientBase, (discard?: boolean) => void];
    // Statements fail with the connection. Without a listener, its error would also end the process.
    client.on('error', ignore);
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
    } finally {
      client.off('error', ignore);
    }
  }

  private nameOf(text: string): string {
    let name = this.statementNames.get(text);
    if (!name) this.statementNames.set(text, (name = `flexiq_${this.statementNames.size}`));
    return name;
  }
}

function ticking(start: number): () => number {
  const origin = performance.now();
  return () => start + Math.floor(performance.now() - origin);
}

function ignore(): void {}
