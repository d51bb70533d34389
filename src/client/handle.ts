import { cancelRun } from '../runs/cancel.js';
import { retryRun } from '../runs/retry.js';
import type { Client } from './client.js';
import { readNodeArguments, readNodeResult, readRunResults } from './node-values.js';
import { checkNodesOptions, checkWaitOptions, type NodesOptions, type WaitOptions } from './options.js';
import { type RunStatus, statusOf, type WorkflowNode, type WorkflowRun } from './views.js';

/** A run, from any process. It holds only the id, so every call reads the present state. */
export class WorkflowHandle<TResult = unknown> {
  // Truly private, so that a handle returned from a controller or logged is just its id.
  readonly #client: Client;

  constructor(
    client: Client,
    readonly runId: string,
  ) {
    this.#client = client;
  }

  /** Resolves when the run ends, whether it completed or not. Rejects if there is no such run. */
  async wait(options?: WaitOptions): Promise<WorkflowRun<TResult>> {
    return this.#client.wait(this.runId, checkWaitOptions(options)) as Promise<WorkflowRun<TResult>>;
  }

  /** The run now, without its result. */
  async status(): Promise<RunStatus> {
    return statusOf(await this.#client.readRun(this.runId));
  }

  /** Steps as they were declared, with children after their fan-out. Give a `limit` for a wide run. */
  async nodes(options?: NodesOptions): Promise<WorkflowNode[]> {
    const checked = checkNodesOptions(options);
    return this.#client.inspect(this.runId, (nodes) => nodes.read(checked));
  }

  /** The result of the run, or of one node. Undefined until that has completed. */
  result(): Promise<TResult>;
  result<TNodeResult = unknown>(nodeName: string): Promise<TNodeResult>;
  async result(nodeName?: string): Promise<unknown> {
    const { database, limits } = this.#client;
    const run = await this.#client.readRun(this.runId);
    if (nodeName !== undefined) return readNodeResult(database, run, nodeName, limits);
    const [result] = await readRunResults(database, [run], limits);
    return result!();
  }

  /** What a node is called with. Undefined until its turn has come. */
  async args(nodeName: string): Promise<unknown[] | undefined> {
    return readNodeArguments(this.#client.database, await this.#client.readRun(this.runId), nodeName);
  }

  /** Stops the run and its child runs. `always` steps still run, unless it is called again. */
  cancel(): Promise<void> {
    return this.#client.change(this.runId, cancelRun);
  }

  /** On a run that has ended: runs its failed and cancelled nodes again, and the steps after them. */
  retry(): Promise<void> {
    return this.#client.change(this.runId, retryRun);
  }
}
