import { checkOptions, checkValue, quote, type Rule } from '../base/check.js';
import { FlexiqError } from '../base/errors.js';
import { encode } from '../base/values.js';
import { checkTaskName, jobEntries, stepName, workflowName } from './options.js';
import type { FanInStep, FanOutStep, Limits, TaskStep } from './plan.js';
import { type CommonOptions, fanInOptions, fanOutOptions, stepOptions } from './step-options.js';

type ByName<TStep> = Omit<TStep, 'after' | 'itemsFrom' | 'workflow'> & { after: string[] };

/** A step whose options are checked, but whose names may be of steps that are yet to come. */
export type DraftStep =
  ByName<TaskStep> | ByName<FanInStep> | (ByName<FanOutStep> & { itemsFrom?: string; workflow?: Draft });

/** A workflow as it is being written. */
export class Draft {
  readonly name: string;
  readonly steps: DraftStep[] = [];

  constructor(
    name: unknown,
    private readonly limits: Limits,
  ) {
    this.name = checkValue(workflowName, name, 'The name of a workflow', 'INVALID_WORKFLOW');
  }

  addStep(name: unknown, task: unknown, options: unknown): void {
    const { common } = this.check(stepOptions, name, options);
    this.steps.push({ kind: 'step', ...common, task: checkTaskName(task, `The task of step ${quote(common.name)}`) });
  }

  addFanOut(name: unknown, options: unknown): void {
    const { common, own } = this.check(fanOutOptions, name, options);
    const refuse = (reason: string) => conflict(common.name, reason);
    if (own.task && own.workflow) throw refuse('both "task" and "workflow". Give one of them.');
    if (!own.task && !own.workflow) throw refuse('neither "task" nor "workflow". Give the one to run for each item.');
    if (own.workflow && own.batchSize) {
      throw refuse('both "workflow" and "batchSize". A child run takes one item: make the items arrays instead.');
    }
    if (own.workflow && common.args) {
      throw refuse('both "workflow" and "args". A child run takes only its item: put "args" on its steps.');
    }
    this.steps.push({ kind: 'fanOut', ...common, ...own });
  }

  addFanIn(name: unknown, options: unknown): void {
    const { common, own } = this.check(fanInOptions, name, options);
    if (own.stream && common.condition !== 'on_success') {
      throw conflict(common.name, `both "stream" and condition "${common.condition}". Only a success can be streamed.`);
    }
    this.steps.push({ kind: 'fanIn', ...common, ...own });
  }

  /** Parts the options that every kind of step has from those of this kind. */
  private check<T extends CommonOptions>(rule: Rule<T>, givenName: unknown, options: unknown) {
    const name = checkValue(stepName, givenName, 'The name of a step', 'INVALID_WORKFLOW');
    const { after, condition, args, ...rest } = checkOptions(rule, options, `on step ${quote(name)}`);
    if (condition !== 'on_success' && after.length === 0) {
      throw conflict(name, `condition "${condition}" but no "after". Name the steps that it depends on.`);
    }
    const entries = Object.entries(rest);
    const common: Omit<ByName<TaskStep>, 'kind' | 'task'> = {
      name,
      after,
      condition,
      options: Object.fromEntries(entries.filter(([key]) => key in jobEntries)),
    };
    if (args.length > 0) common.args = encode(args, this.limits.maxValueBytes, 'args');
    const own = Object.fromEntries(entries.filter(([key]) => !(key in jobEntries)));
    return { common, own: own as Omit<T, keyof CommonOptions> };
  }
}

function conflict(step: string, what: string): FlexiqError {
  return new FlexiqError('INVALID_OPTIONS', `Step ${quote(step)} has ${what}`);
}
