import { compile } from '../workflow/compile.js';
import { Draft } from '../workflow/draft.js';
import type { Condition } from '../workflow/plan.js';
import { DRAFT } from '../workflow/step-options.js';
import type { Client } from './client.js';
import type { WorkflowHandle } from './handle.js';
import { checkSubmitOptions, type SubmitOptions } from './options.js';
import type { FanInOptions, FanOutOptions, StepOptions, Tolerance } from './step-options.js';
import type { IfDeclared, IfUnchecked, TaskResult, Unchecked } from './task-types.js';
import type * as Wiring from './wiring-types.js';

/** A builder with no steps yet. It checks types only in an app that has declared its tasks. */
export type EmptyWorkflow = IfDeclared<
  WorkflowBuilder<Wiring.Declared<never, never>, unknown, unknown>,
  WorkflowBuilder
>;

type SubmitArguments<TInput> = undefined extends TInput
  ? [options?: SubmitOptions<TInput>]
  : [options: SubmitOptions<TInput> & { input: TInput }];

/**
 * Describes a workflow. Each method adds a step and returns this same builder. A wrong option throws at once; a wrong
 * graph is refused by `submit()`, since a step may name one that comes later.
 *
 * With `FlexiqTasks` declared, the types follow a chain of calls. To grow a builder in a loop or to name later steps,
 * hold it in a variable of the plain type `WorkflowBuilder`, which checks nothing.
 */
export class WorkflowBuilder<TSteps = Unchecked, TInput = Unchecked, TResult = Unchecked> {
  declare readonly '~types': Wiring.NestedWorkflow<TInput, TResult>['~types'];
  readonly [DRAFT]: Draft;

  constructor(
    name: string,
    private readonly client: Pick<Client, 'limits' | 'submit'>,
  ) {
    this[DRAFT] = new Draft(name, client.limits);
  }

  /** Runs a task once. */
  step<
    TName extends string,
    TTask extends string,
    const TAfter extends Wiring.After = [],
    TCondition extends Condition = 'on_success',
    const TArgs extends readonly unknown[] = [],
  >(
    name: TName,
    task: Wiring.StepTask<TSteps, TTask, TAfter, TCondition, TArgs>,
    options?: StepOptions<Wiring.KnownSteps<TSteps, TAfter>, TCondition, TArgs>,
  ): WorkflowBuilder<
    TSteps | Wiring.Declared<TName, TaskResult<TTask>>,
    Wiring.RunInput<TAfter, Wiring.RootInput<TTask, TArgs>, TInput>,
    Wiring.RunResult<TSteps, TCondition, TaskResult<TTask>, TResult>
  >;
  step(name: unknown, task: unknown, options?: unknown): unknown {
    this[DRAFT].addStep(name, task, options);
    return this;
  }

  /** Runs a task, or a child workflow, for each item of an array. Its result is the array of theirs, in item order. */
  fanOut<
    TName extends string,
    TTask extends string = never,
    TWorkflow extends Wiring.NestedWorkflow = never,
    const TAfter extends Wiring.After = [],
    TItemsFrom extends string = never,
    TBatchSize extends number = never,
    TTolerance extends Tolerance = never,
    TCondition extends Condition = 'on_success',
    const TArgs extends readonly unknown[] = [],
  >(
    name: TName,
    options: FanOutOptions<
      Wiring.FanOutTask<TSteps, TTask, Wiring.Items<TSteps, TAfter, TItemsFrom>, TBatchSize, TArgs>,
      IfUnchecked<TSteps, TWorkflow, Wiring.FanOutWorkflow<TWorkflow, Wiring.Items<TSteps, TAfter, TItemsFrom>>>,
      Wiring.KnownSteps<TSteps, TAfter>,
      Wiring.KnownSteps<TSteps, TItemsFrom>,
      TBatchSize,
      TTolerance,
      TCondition,
      TArgs
    >,
  ): WorkflowBuilder<
    TSteps | Wiring.Declared<TName, Wiring.FanOutResult<TTask, TWorkflow, TBatchSize, TTolerance>, 'fanOut'>,
    Wiring.RunInput<TAfter, Wiring.FanOutInput<TTask, TWorkflow, TBatchSize>, TInput>,
    Wiring.RunResult<TSteps, TCondition, Wiring.FanOutResult<TTask, TWorkflow, TBatchSize, TTolerance>, TResult>
  >;
  fanOut(name: unknown, options: unknown): unknown {
    this[DRAFT].addFanOut(name, options);
    return this;
  }

  /** Runs a task once, with all the results of a fan-out. */
  fanIn<
    TName extends string,
    TTask extends string,
    const TAfter extends string | readonly [string],
    TStream extends boolean = false,
    TCondition extends Condition = 'on_success',
    const TArgs extends readonly unknown[] = [],
  >(
    name: TName,
    options: FanInOptions<
      IfUnchecked<
        TSteps,
        TTask,
        Wiring.FittingTask<TTask, Wiring.FanInArgs<TSteps, TAfter, TCondition, TStream>, TArgs>
      >,
      Wiring.KnownSteps<TSteps, TAfter, 'fanOut'>,
      TStream,
      TCondition,
      TArgs
    >,
  ): WorkflowBuilder<
    TSteps | Wiring.Declared<TName, TaskResult<TTask>>,
    TInput,
    Wiring.RunResult<TSteps, TCondition, TaskResult<TTask>, TResult>
  >;
  fanIn(name: unknown, options: unknown): unknown {
    this[DRAFT].addFanIn(name, options);
    return this;
  }

  /** Starts a run of the workflow as it is now. The run is durable once this resolves. */
  async submit(...[options]: SubmitArguments<TInput>): Promise<WorkflowHandle<TResult>> {
    const plan = compile(this[DRAFT], this.client.limits);
    return this.client.submit(plan, checkSubmitOptions(options)) as Promise<WorkflowHandle<TResult>>;
  }
}
