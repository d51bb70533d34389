import type { Condition, FanOutStep, JobOptions } from '../workflow/plan.js';
import type { After, NestedWorkflow } from './wiring-types.js';

export type Tolerance = NonNullable<FanOutStep['toleratedFailures']>;

// The type parameters are how the builder learns what was written. Without them these are the plain options.

export interface StepOptions<TAfter = After, TCondition = Condition, TArgs = readonly unknown[]> extends JobOptions {
  /** The steps to wait for, whose results are the arguments, in this order. Without any, the run's input is. */
  after?: TAfter;
  /** When to run. `'on_failure'` and `'always'` get a `PromiseSettledResult` per predecessor. Default: `'on_success'`. */
  condition?: TCondition;
  /** Fixed arguments, passed after the others. */
  args?: TArgs;
}

export interface FanOutOptions<
  TTask = string,
  TWorkflow = NestedWorkflow,
  TAfter = After,
  TItemsFrom = string,
  TBatchSize = number,
  TTolerance = Tolerance,
  TCondition = Condition,
  TArgs = readonly unknown[],
> extends StepOptions<TAfter, TCondition, TArgs> {
  /** Runs once for each item. */
  task?: TTask;
  /** Runs this workflow for every item, with the item as its input. Excludes `task`. */
  workflow?: TWorkflow;
  /** The ancestor whose result is the array of items. Default: the sole predecessor, or else the run's input. */
  itemsFrom?: TItemsFrom;
  /** At most this many children at once, across all replicas. */
  concurrency?: number;
  /** Items for each child, as an array. It returns a result for each of them, or nothing. */
  batchSize?: TBatchSize;
  /** How many items may fail: a count, or a share such as `'5%'`. The results are then `PromiseSettledResult`s. */
  toleratedFailures?: TTolerance;
}

export interface FanInOptions<
  TTask = string,
  TAfter = string | readonly [string],
  TStream = boolean,
  TCondition = Condition,
  TArgs = readonly unknown[],
> extends StepOptions<TAfter, TCondition, TArgs> {
  /** The fan-out whose results it collects. */
  after: TAfter;
  /** Gets the results, in item order. */
  task: TTask;
  /** Gives the task an `AsyncIterable` in place of an array, in bounded memory. */
  stream?: TStream;
}
