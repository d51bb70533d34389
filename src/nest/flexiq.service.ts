import { Injectable } from '@nestjs/common';
import { enqueue, type EnqueueArguments } from '../client/enqueue.js';
import type { WorkflowHandle } from '../client/handle.js';
import type { TaskHandler, TaskName, TaskResult } from '../client/task-types.js';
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
  task<TTask extends TaskName>(name: TTask, fn: TaskHandler<TTask>, options?: TaskOptions): void {
    this.tasks.bindFunction(name, fn as TaskHandler, options);
  }

  /** Submits a run of one step. */
  enqueue<TTask extends TaskName>(
    task: TTask,
    ...rest: EnqueueArguments<TTask>
  ): Promise<WorkflowHandle<TaskResult<TTask>>> {
    return enqueue(this.engine.client, task, ...rest);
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
