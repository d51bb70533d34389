import { quote, suggest } from '../base/check.js';
import { FlexiqError } from '../base/errors.js';
import { pluralize } from '../base/text.js';
import { type OpenedStep, openedStep, type Run, type RunStep, stepsOf } from '../workflow/state.js';

export function findStep(run: Run, name: string): RunStep {
  const found = stepsOf(run).find(({ planned }) => planned.name === name);
  if (found) return found;
  const names = run.plan.steps.map((step) => step.name);
  const fix = suggest(name, names) ?? 'nodes() lists those that it has.';
  throw new FlexiqError('NODE_NOT_FOUND', `Run ${run.id} has no node ${quote(name)}. ${fix}`);
}

/** What a name such as `process` or `process[3]` stands for. There is no `step` until that has opened. */
export function findNode(run: Run, nodeName: string): { step?: OpenedStep; index?: number } {
  const [, name = String(nodeName), digits] = /^(.+)\[(\d+)\]$/s.exec(nodeName) ?? [];
  const { position, planned } = findStep(run, name);
  const step = openedStep(run, position);
  if (digits === undefined) return { step };
  const width = (planned.kind === 'fanOut' && step?.tally.width) || 0;
  if (Number(digits) < width) return { step, index: Number(digits) };
  throw new FlexiqError(
    'NODE_NOT_FOUND',
    `Run ${run.id} has no node ${quote(nodeName)}: ${quote(name)} has ${pluralize(width, 'child', 'children')}, counted from 0.`,
  );
}
