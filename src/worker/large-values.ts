import { decode } from '../base/values.js';
import type { PackOrder } from '../broker/messages.js';
import { type PagedResults, readJobValues, readPagedResults } from '../runs/arguments.js';
import type { Database } from '../store/database.js';
import { type Chunk, insertChunksInTurn } from '../store/queries/payloads.js';
import { readInputs, readRuns } from '../store/queries/runs.js';
import type { Sql } from '../store/sql.js';
import { isReference, unstow, valuesGone } from '../store/stored-values.js';
import { type OpenedStep, openedStep } from '../workflow/state.js';

/** A run's input is kept for as long as its jobs keep asking for it. */
const INPUT_IDLE_MS = 2_000;

/**
 * A worker's only use of the database while it runs jobs: values too large for a message, and the inputs of runs.
 * Each waits out an outage until its signal aborts, so that an outage spends no attempt.
 */
export class LargeValues {
  private readonly inputs = new Map<string, { input: Promise<() => unknown>; expiry: NodeJS.Timeout }>();

  constructor(
    private readonly database: Database,
    private readonly stopped: AbortSignal,
  ) {}

  async readValues(order: PackOrder, signal: AbortSignal): Promise<string[]> {
    const sql = this.patient(signal);
    return readJobValues(sql, await readStep(sql, order), order);
  }

  async readResults(order: PackOrder, signal: AbortSignal): Promise<PagedResults> {
    const sql = this.patient(signal);
    return readPagedResults(sql, await readStep(sql, order));
  }

  write(chunks: Chunk[]): Promise<void> {
    return insertChunksInTurn(this.patient(this.stopped), chunks);
  }

  async readInput({ runId, rootId }: PackOrder): Promise<unknown> {
    let cached = this.inputs.get(runId);
    if (!cached) {
      const expiry = setTimeout(() => this.inputs.delete(runId), INPUT_IDLE_MS).unref();
      this.inputs.set(runId, (cached = { input: this.loadInput(rootId, runId), expiry }));
    }
    cached.expiry.refresh();
    return (await cached.input)();
  }

  /** Each job gets its own copy, unless the input is so large that decoding it for each would be the whole cost. */
  private async loadInput(rootId: string, runId: string): Promise<() => unknown> {
    const sql = this.patient(this.stopped);
    const text = (await readInputs(sql, [runId])).get(runId);
    if (!text) return () => undefined;
    if (!isReference(text)) return () => decode(text);
    const shared = decode(await unstow(sql, rootId, text));
    return () => shared;
  }

  private patient(signal: AbortSignal): Sql {
    const { database, stopped } = this;
    return {
      schema: database.schema,
      async query<Row>(text: string, values?: unknown[]) {
        signal.throwIfAborted();
        return database.persist(() => {
          // A job's signal says nothing once the job has ended, and a read ahead can outlast it.
          stopped.throwIfAborted();
          return database.query<Row>(text, values);
        }, signal);
      },
    };
  }
}

async function readStep(sql: Sql, { runId, step, generation }: PackOrder): Promise<OpenedStep> {
  const [run] = await readRuns(sql, [runId]);
  const opened = openedStep(run, step, generation);
  if (!opened) throw valuesGone(runId);
  return opened;
}
