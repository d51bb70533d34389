import type { Observable } from 'rxjs';

/**
 * Add your tasks' signatures to have the compiler check names, wiring and `run.result`:
 *
 * ```ts
 * declare module 'nestjs-flexiq' {
 *   interface FlexiqTasks {
 *     listFiles: FileTasks['list'];
 *     processFile(file: string): Promise<number>;
 *   }
 * }
 * ```
 */
export interface FlexiqTasks {}

/** What the compiler knows nothing about. With `unknown`, an app that declares no tasks would have to cast. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Unchecked = any;

export type IfUnchecked<T, TThen, TElse> = 0 extends 1 & T ? TThen : TElse;

export type IfDeclared<TThen, TElse> = [keyof FlexiqTasks] extends [never] ? TElse : TThen;

/** A key of `FlexiqTasks`, or any string while that is empty. */
export type TaskName = IfDeclared<Extract<keyof FlexiqTasks, string>, string>;

type Signature<TTask> = TTask extends keyof FlexiqTasks ? FlexiqTasks[TTask] : undefined;

export type TaskArgs<TTask> = Signature<TTask> extends (...args: infer TArgs) => unknown ? TArgs : Unchecked[];

/** What a task's node holds once it has completed. */
export type TaskResult<TTask> =
  Signature<TTask> extends (...args: never) => infer TReturn ? LastValue<Awaited<TReturn>> : Unchecked;

type LastValue<T> = T extends Observable<infer TValue> ? TValue : T;

/** A function that can be registered under this name. */
export type TaskHandler<TTask = string> = (
  ...args: TaskArgs<TTask>
) => TaskResult<TTask> | PromiseLike<TaskResult<TTask>> | Observable<TaskResult<TTask>>;
