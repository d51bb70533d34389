import { FlexiqError } from '../base/errors.js';
import type { TaskHandler, TaskName } from '../client/task-types.js';
import type { TaskOptions } from '../workflow/plan.js';

const DECLARATIONS = 'flexiq:tasks';

export interface TaskDeclaration {
  name: string;
  options?: TaskOptions;
  method: string | symbol;
  /** Where the decorator was written, which may be a base class. */
  prototype: object;
}

/** Makes a method of a provider or controller the handler of the task `name`. */
export function Task<TTask extends TaskName>(name: TTask, options?: TaskOptions) {
  return (prototype: object, method: string | symbol, descriptor: { value?: TaskHandler<TTask> }): void => {
    if (typeof prototype === 'function' || typeof descriptor?.value !== 'function') {
      throw new FlexiqError(
        'INVALID_TASK',
        `@Task("${name}") is on "${String(method)}", which is not an instance method. Make it one, or use queue.task().`,
      );
    }
    // A subclass that decorates a method again replaces what it inherited for that method.
    const kept = declarationsOf(prototype).filter((other) => other.method !== method || other.prototype === prototype);
    Reflect.defineMetadata(DECLARATIONS, [...kept, { name, options, method, prototype }], prototype);
  };
}

/** The tasks that a prototype declares or inherits. */
export function declarationsOf(prototype: object): TaskDeclaration[] {
  return Reflect.getMetadata(DECLARATIONS, prototype) ?? [];
}
