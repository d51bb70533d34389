export {
  FlexiqError,
  NonRetryableError,
  RetryAfterError,
  type AbortCode,
  type FlexiqErrorCode,
  type NodeError,
} from './base/errors.js';
export type { WorkflowBuilder } from './client/builder.js';
export type { EnqueueOptions } from './client/enqueue.js';
export type { WorkflowHandle } from './client/handle.js';
export type { ListOptions, NodesOptions, SubmitOptions, WaitOptions } from './client/options.js';
export type { FanInOptions, FanOutOptions, StepOptions } from './client/step-options.js';
export type { FlexiqTasks, TaskArgs, TaskHandler, TaskName, TaskResult } from './client/task-types.js';
export type { RunStatus, WorkflowNode, WorkflowRun } from './client/views.js';
// A typed builder's type is made of these, and an app that emits declarations must be able to name it.
export type { Declared as DeclaredStep, FanOutInput } from './client/wiring-types.js';
export type { Workflows } from './client/workflows.js';
export type { FlexiqOptions, QueueOptions, WorkerOptions } from './engine/options.js';
export { FlexiqModule, type FlexiqAsyncOptions, type FlexiqOptionsFactory } from './nest/flexiq.module.js';
export { FlexiqServer, type FlexiqServerStatus } from './nest/flexiq.server.js';
export { FlexiqService } from './nest/flexiq.service.js';
export { Task } from './nest/task.decorator.js';
export { FLEXIQ_DATA_SOURCE } from './nest/tokens.js';
export type { RunEvent } from './runs/outbox.js';
export { NodeEntity, RunEntity } from './store/entities/index.js';
export { currentJob, type Job } from './worker/current-job.js';
export type { Backoff, Condition, JobOptions, Limits, TaskOptions } from './workflow/plan.js';
export type { NodeStatus, Progress, RunState } from './workflow/state.js';
