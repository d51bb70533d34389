import { quote } from '../base/check.js';
import { NonRetryableError } from '../base/errors.js';
import type { TaskRegistry } from '../worker/task-registry.js';
import type { JobOptions, Plan } from '../workflow/plan.js';
import { DEFAULT_QUEUE } from '../workflow/precedence.js';

/** Short enough not to be felt, and long enough that a task which keeps asking to run later does not spin. */
export const REHEARSAL_RETRY_MS = 5;

/** For the test engine, where no other worker is coming: this process takes on whatever a plan needs. */
export class Rehearsal {
  private readonly named = new Set([DEFAULT_QUEUE]);

  constructor(private readonly tasks: TaskRegistry) {}

  queues(): string[] {
    return [...this.named, ...this.tasks.list().flatMap(({ queue }) => queue ?? [])];
  }

  prepareFor(plan: Plan, defaults: JobOptions): void {
    this.serve(defaults.queue);
    for (const step of plan.steps) {
      const { task, options } = step;
      this.serve(options.queue);
      if (step.kind === 'fanOut' && step.workflow) this.prepareFor(step.workflow, {});
      if (task === undefined || this.tasks.has(task)) continue;
      this.tasks.register(task, () => {
        throw new NonRetryableError(`Unknown task ${quote(task)}. Add the provider that has it to the testing module.`);
      });
    }
  }

  private serve(queue: string | undefined): void {
    if (queue === undefined || this.named.has(queue)) return;
    this.named.add(queue);
    this.tasks.onChange?.();
  }
}
