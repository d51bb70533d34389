import { quote } from '../base/check.js';
import { FlexiqError } from '../base/errors.js';
import { checkTask } from '../workflow/options.js';
import type { TaskOptions } from '../workflow/plan.js';
import { overlay } from '../workflow/precedence.js';

export type Handler = (...args: unknown[]) => unknown;

export interface RegisteredTask {
  handler: Handler;
  options: TaskOptions;
}

/** The tasks of this process. */
export class TaskRegistry {
  /** Called after each registration. */
  onChange?: () => void;
  private readonly tasks = new Map<string, RegisteredTask>();
  private readonly overrides: Map<string, TaskOptions>;

  constructor(overrides: Record<string, TaskOptions>) {
    this.overrides = new Map(Object.entries(overrides));
  }

  /** Replaces an earlier task of the same name. */
  register(name: string, handler: Handler, options?: TaskOptions): void {
    const own = checkTask(name, options);
    if (typeof handler !== 'function') {
      throw new FlexiqError('INVALID_TASK', `The handler of task ${quote(name)} must be a function.`);
    }
    this.tasks.set(name, { handler, options: overlay(own, this.overrides.get(name) ?? {}) });
    this.onChange?.();
  }

  has(name: string): boolean {
    return this.tasks.has(name);
  }

  get(name: string): RegisteredTask | undefined {
    return this.tasks.get(name);
  }

  queueNamedBy(name: string): string | undefined {
    return (this.tasks.get(name)?.options ?? this.overrides.get(name))?.queue;
  }

  list(): { name: string; queue?: string }[] {
    return [...this.tasks].map(([name, { options }]) => ({ name, queue: options.queue }));
  }
}
