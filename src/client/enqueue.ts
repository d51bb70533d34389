import * as v from 'valibot';
import { checkOptions, checkValue, optionsOf, quote } from '../base/check.js';
import { compile } from '../workflow/compile.js';
import { Draft } from '../workflow/draft.js';
import { checkTaskName, jobEntries } from '../workflow/options.js';
import type { JobOptions } from '../workflow/plan.js';
import { argumentList } from '../workflow/step-options.js';
import type { Client } from './client.js';
import type { WorkflowHandle } from './handle.js';
import { submitEntries, type SubmitOptions } from './options.js';
import type { TaskArgs, TaskName, TaskResult } from './task-types.js';

export interface EnqueueOptions extends JobOptions, Omit<SubmitOptions, keyof JobOptions> {}

/** What follows the task's name. `args` may be left out if the task needs none. */
export type EnqueueArguments<TTask> =
  [] extends TaskArgs<TTask>
    ? [args?: Readonly<TaskArgs<TTask>>, options?: EnqueueOptions]
    : [args: Readonly<TaskArgs<TTask>>, options?: EnqueueOptions];

const enqueueOptions = optionsOf({ ...submitEntries, ...jobEntries });

/** Submits a run of one step. Both are named after the task. */
export async function enqueue<TTask extends TaskName>(
  client: Pick<Client, 'limits' | 'submit'>,
  task: TTask,
  ...[args, options]: EnqueueArguments<TTask>
): Promise<WorkflowHandle<TaskResult<TTask>>> {
  const place = `of enqueue(${quote(checkTaskName(task))})`;
  checkValue(v.optional(argumentList), args, `The second argument ${place}`, 'INVALID_OPTIONS');
  const { input, idempotencyKey, manager, delayMs, ...jobOptions } = checkOptions(enqueueOptions, options, place);
  const draft = new Draft(task, client.limits);
  draft.addStep(task, task, { ...jobOptions, args });
  const handle = await client.submit(compile(draft, client.limits), { input, idempotencyKey, manager, delayMs });
  return handle as WorkflowHandle<TaskResult<TTask>>;
}
