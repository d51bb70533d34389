import { Injectable } from '@nestjs/common';
import { enqueue } from '../client/enqueue.js';
import type { WorkflowHandle } from '../client/handle.js';
import { Workflows } from '../client/workflows.js';
import { Engine } from '../engine/engine.js';
import type { TaskOptions } from '../workflow/plan.js';
import { TaskBinder } from './task-binder.js';

/** Defines and submits workflows, registers tasks, and controls this process's worker. */
@Injectable()
export class FlexiqService {
  readonly workflows: Workflows;

  constructor(
    private readonly engine: Engine,
    private readonly tasks: TaskBinder,
  ) {
    this.workflows = new Workflows(engine.client);
  }

  /** Registers a task, before or after start. It replaces an earlier `task()` of that name, but never a `@Task`. */
  task(name: string, fn: (...args: any[]) => unknown, options?: TaskOptions): void {
    this.tasks.bindFunction(name, fn, options);
  }

  /** Submits a run of one step. */
  enqueue(task: string, args?: unknown[], options?: Parameters<typeof enqueue>[3]): Promise<WorkflowHandle> {
    return enqueue(this.engine.client, task, args, options);
  }

  /** Starts this process's worker and tracker now, even while the app boots. Safe to repeat. */
  runWorker(): Promise<void> {
    return this.engine.start();
  }

  /** Drains and stops the worker and the tracker. Submitting and reading still work. Safe to repeat. */
  stop(): Promise<void> {
    return this.engine.stop();
  }
}
