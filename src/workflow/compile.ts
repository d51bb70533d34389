import { quote } from '../base/check.js';
import { FlexiqError } from '../base/errors.js';
import type { Draft } from './draft.js';
import { Graph } from './graph.js';
import type { Limits, Plan, Step } from './plan.js';

/** Checks a draft as a whole, nested ones included, and gives a plan that later changes to them do not touch. */
export function compile(root: Draft, { maxSteps, maxDepth }: Limits): Plan {
  // Counted at each use of a nested workflow, as it is stored: a few shared builders could make an enormous plan.
  let stepCount = 0;

  function toPlan(draft: Draft, parents: Draft[]): Plan {
    if (parents.includes(draft)) {
      throw new FlexiqError(
        'INVALID_WORKFLOW',
        `Workflow ${quote(draft.name)} contains itself, so it nests past limits.maxDepth. Use a builder for each level.`,
      );
    }
    if (parents.length >= maxDepth) throw exceeded(root, `${maxDepth} levels of workflows`, 'maxDepth');
    stepCount += draft.steps.length;
    if (stepCount > maxSteps) throw exceeded(root, `${maxSteps} steps, nested ones included`, 'maxSteps');

    const graph = new Graph(draft);
    const steps = draft.steps.map((step, position): Step => {
      const after = graph.after[position]!;
      if (step.kind !== 'fanOut') return { ...step, after };
      const { workflow, itemsFrom: _name, ...rest } = step;
      const itemsFrom = graph.sourceOf(position);
      return {
        ...rest,
        after,
        ...(itemsFrom !== undefined && { itemsFrom }),
        ...(workflow && { workflow: toPlan(workflow, [...parents, draft]) }),
      };
    });
    return { name: draft.name, steps };
  }

  return toPlan(root, []);
}

function exceeded({ name }: Draft, bound: string, limit: keyof Limits): FlexiqError {
  return new FlexiqError(
    'LIMIT_EXCEEDED',
    `Workflow ${quote(name)} has more than ${bound}. Split it into several workflows, or raise limits.${limit}.`,
  );
}
