/** The compiler's model of what each step gets and gives. `TSteps` is always a union of `Declared`, or `Unchecked`. */
import type { IfUnchecked, TaskArgs, TaskName, TaskResult, Unchecked } from './task-types.js';

/** A step that a builder has been given. */
export interface Declared<TName, TResult, TKind = 'step'> {
  name: TName;
  result: TResult;
  kind: TKind;
}

/** Stands where a name is expected when the name is right but the types are not, so that the error shows both sides. */
export interface TaskMismatch<TTask, TTakes, TGets> {
  error: 'The task cannot take the arguments that this step gives it';
  task: TTask;
  takes: TTakes;
  gets: TGets;
}

export interface WorkflowMismatch<TTakes, TGets> {
  error: 'The workflow cannot take these items as its input';
  takes: TTakes;
  gets: TGets;
}

export interface ItemsAreNotAnArray<TItems> {
  error: 'A fan-out needs an array of items';
  items: TItems;
}

export interface BatchMustReturnAnArray<TReturns> {
  error: 'With batchSize, a task returns an array with a result for each item, or nothing';
  returns: TReturns;
}

export type After = string | readonly string[];

type AsList<TAfter> = TAfter extends readonly unknown[] ? TAfter : [TAfter];

type IfRoot<TAfter, TThen, TElse> = [TAfter] extends [readonly []] ? TThen : TElse;

/** `TGiven` if it names only steps of this kind. Otherwise the right names, for the error to list. */
export type KnownSteps<TSteps, TGiven, TKind = unknown> = IfUnchecked<
  TSteps,
  TGiven,
  AsList<TGiven>[number] extends NamesOf<TSteps, TKind>
    ? TGiven
    : TGiven extends string
      ? NamesOf<TSteps, TKind>
      : readonly NamesOf<TSteps, TKind>[]
>;

type NamesOf<TSteps, TKind> = TSteps extends Declared<infer TName, unknown, TKind> ? TName : never;

/** Unchecked for an unknown name, which is then reported once, where it is written. */
type ResultOf<TSteps, TName> = TName extends NamesOf<TSteps, unknown> ? Lookup<TSteps, TName> : Unchecked;

type Lookup<TSteps, TName> =
  TSteps extends Declared<infer TKnown, infer TResult, unknown> ? (TName extends TKnown ? TResult : never) : never;

/** A result for each predecessor. */
type StepArgs<TSteps, TAfter, TCondition> = ResultsOf<TSteps, AsList<TAfter>, TCondition>;

type ResultsOf<TSteps, TNames, TCondition> = {
  -readonly [K in keyof TNames]: TCondition extends 'on_success'
    ? ResultOf<TSteps, TNames[K]>
    : PromiseSettledResult<ResultOf<TSteps, TNames[K]>>;
};

export type FanInArgs<TSteps, TAfter, TCondition, TStream> = TStream extends true
  ? [results: AsyncIterable<ItemOf<ResultOf<TSteps, TAfter>>>]
  : TAfter extends NamesOf<TSteps, 'fanOut'>
    ? StepArgs<TSteps, TAfter, TCondition>
    : [Unchecked];

type ItemOf<TItems> = IfUnchecked<TItems, Unchecked, TItems extends readonly (infer TItem)[] ? TItem : never>;

/** `args` is inferred as a constant, to keep its length and literals, but the task gets a copy of its own. */
type Writable<T> = T extends readonly unknown[] | Record<string, unknown>
  ? { -readonly [K in keyof T]: Writable<T[K]> }
  : T;

type Call<TGets, TArgs> = [...Extract<TGets, unknown[]>, ...Extract<Writable<TArgs>, unknown[]>];

/**
 * Compares lists, not functions, because methods would be compared both ways. A task may ignore trailing results, but
 * not fixed arguments, which are written only for it.
 */
type Fits<TTakes extends unknown[], TGets, TArgs> =
  Call<TGets, TArgs> extends TTakes
    ? true
    : [TArgs, TGets] extends [readonly [], [...infer TFewer, unknown]]
      ? number extends TTakes['length']
        ? false
        : TGets extends { length: Required<TTakes>['length'] }
          ? false
          : Fits<TTakes, TFewer, TArgs>
      : false;

/** `TTask` if it can be called with `TGets` and then `TArgs`. */
export type FittingTask<TTask, TGets, TArgs> = TTask extends TaskName
  ? Fits<TaskArgs<TTask>, TGets, TArgs> extends true
    ? TTask
    : TaskMismatch<TTask, TaskArgs<TTask>, Call<TGets, TArgs>>
  : TaskName;

type FirstArg<TTask> = TaskArgs<TTask> extends [] ? unknown : TaskArgs<TTask>[0];

/** The inputs that suit a step with no `after`: `undefined` where `args` alone will do, `never` if nothing will. */
export type RootInput<TTask, TArgs> =
  | (Fits<TaskArgs<TTask>, [FirstArg<TTask>], TArgs> extends true ? FirstArg<TTask> : never)
  | (Fits<TaskArgs<TTask>, [], TArgs> extends true ? undefined : never);

export type StepTask<TSteps, TTask, TAfter, TCondition, TArgs> = IfUnchecked<
  TSteps,
  TTask,
  IfRoot<
    TAfter,
    FittingTask<TTask, Fits<TaskArgs<TTask>, [], TArgs> extends true ? [] : [input: FirstArg<TTask>], TArgs>,
    FittingTask<TTask, StepArgs<TSteps, TAfter, TCondition>, TArgs>
  >
>;

/** A fan-out's items. They are unchecked where they are the run's input, which is then made to fit instead. */
export type Items<TSteps, TAfter, TItemsFrom> = [TItemsFrom] extends [never]
  ? AsList<TAfter> extends readonly [infer TSole]
    ? ResultOf<TSteps, TSole>
    : Unchecked
  : ResultOf<TSteps, TItemsFrom>;

type IfArray<TItems, TThen> = [TItems] extends [readonly unknown[]] ? TThen : ItemsAreNotAnArray<TItems>;

export type FanOutTask<TSteps, TTask, TItems, TBatchSize, TArgs> = IfUnchecked<
  TSteps,
  TTask,
  IfArray<
    TItems,
    [TBatchSize] extends [never]
      ? FittingTask<TTask, [item: ItemOf<TItems>], TArgs>
      : [TaskResult<TTask>] extends [readonly unknown[] | void]
        ? FittingTask<TTask, [items: ItemOf<TItems>[]], TArgs>
        : BatchMustReturnAnArray<TaskResult<TTask>>
  >
>;

/** What a fan-out reads from the type of a nested builder. */
export interface NestedWorkflow<TInput = unknown, TResult = unknown> {
  /** Only in the types. */
  readonly '~types': { input: TInput; result: TResult };
}

export type FanOutWorkflow<TWorkflow extends NestedWorkflow, TItems> = IfArray<
  TItems,
  [ItemOf<TItems>] extends [TWorkflow['~types']['input']]
    ? TWorkflow
    : WorkflowMismatch<TWorkflow['~types']['input'], ItemOf<TItems>>
>;

export type FanOutInput<TTask, TWorkflow extends NestedWorkflow, TBatchSize> = readonly ([TTask] extends [never]
  ? TWorkflow['~types']['input']
  : [TBatchSize] extends [never]
    ? FirstArg<TTask>
    : unknown extends FirstArg<TTask>
      ? unknown
      : ItemOf<FirstArg<TTask>>)[];

type ItemResult<TTask, TWorkflow extends NestedWorkflow, TBatchSize> = [TTask] extends [never]
  ? TWorkflow['~types']['result']
  : [TBatchSize] extends [never]
    ? TaskResult<TTask>
    : Flat<TaskResult<TTask>>;

type Flat<TBatch> = TBatch extends readonly unknown[] ? ItemOf<TBatch> : undefined;

export type FanOutResult<TTask, TWorkflow extends NestedWorkflow, TBatchSize, TTolerance> = [TTolerance] extends [never]
  ? ItemResult<TTask, TWorkflow, TBatchSize>[]
  : PromiseSettledResult<ItemResult<TTask, TWorkflow, TBatchSize>>[];

/** A run's input must suit every step with no `after`. */
export type RunInput<TAfter, TOfStep, TSoFar> = [TOfStep] extends [never]
  ? TSoFar
  : TSoFar & IfRoot<TAfter, TOfStep, unknown>;

/** A run's result is that of its last `on_success` step. */
export type RunResult<TSteps, TCondition, TOfStep, TSoFar> = IfUnchecked<
  TSteps,
  Unchecked,
  TCondition extends 'on_success' ? TOfStep : TSoFar
>;
