import { WorkflowBuilder, type EmptyWorkflow } from './builder.js';
import type { Client } from './client.js';
import type { WorkflowHandle } from './handle.js';
import { checkListOptions, type ListOptions } from './options.js';
import type { IfDeclared, Unchecked } from './task-types.js';
import type { RunStatus } from './views.js';

/** Defines workflows and finds their runs. */
export class Workflows {
  constructor(private readonly client: Client) {}

  /** Starts a builder. Nothing is stored until its `submit()`. */
  define(name: string): EmptyWorkflow {
    return new WorkflowBuilder(name, this.client);
  }

  /** The handle of any run, from any process. */
  handle<TResult = IfDeclared<unknown, Unchecked>>(runId: string): WorkflowHandle<TResult> {
    return this.client.handle(runId) as WorkflowHandle<TResult>;
  }

  /** Runs, newest first. Child runs are listed only under their `parentRunId`. */
  async list(options?: ListOptions): Promise<RunStatus[]> {
    return this.client.list(checkListOptions(options));
  }
}
