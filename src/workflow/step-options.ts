import * as v from 'valibot';
import { optionsOf, type Rule } from '../base/check.js';
import { flag, integer, MAX_INT32, oneOf } from '../base/rules.js';
import type { Draft } from './draft.js';
import { jobEntries, stepName, taskName } from './options.js';
import type { FanOutStep } from './plan.js';

/** Where a builder keeps its draft. Not `instanceof`: an app can hold this package twice, as ESM and as CommonJS. */
export const DRAFT = Symbol.for('nestjs-flexiq.draft');

const after = v.pipe(
  v.lazy((input): Rule<string | string[]> => (Array.isArray(input) ? v.array(stepName) : stepName)),
  v.transform((names) => (typeof names === 'string' ? [names] : names)),
  v.check((names) => new Set(names).size === names.length, 'a list that names each step once'),
);

const TOLERANCE_RULE = `a whole number of items, or a percentage from "0%" to "100%"`;

const percentage = v.pipe(
  v.string(),
  v.regex(/^\s*\d+(\.\d{1,6})?\s*%\s*$/, TOLERANCE_RULE),
  v.transform(parseFloat),
  v.maxValue(100, TOLERANCE_RULE),
  v.transform((percent) => `${percent}%` as const),
);

const toleratedFailures = v.lazy((input): Rule<FanOutStep['toleratedFailures']> =>
  typeof input === 'string' && input.includes('%') ? percentage : integer(0, MAX_INT32, TOLERANCE_RULE),
);

const workflow = v.pipe(
  v.custom<{ [DRAFT]: Draft }>(
    (input) => DRAFT in Object(input),
    'a builder from workflows.define(), not yet submitted',
  ),
  v.transform((builder) => builder[DRAFT]),
);

export const argumentList = v.custom<unknown[]>(Array.isArray, 'an array of arguments, such as [value]');

const commonEntries = {
  after: v.optional(after, []),
  condition: v.optional(oneOf(['on_success', 'on_failure', 'always']), 'on_success'),
  args: v.optional(argumentList, []),
  ...jobEntries,
};

export const stepOptions = optionsOf(commonEntries);

export type CommonOptions = v.InferOutput<typeof stepOptions>;

export const fanOutOptions = optionsOf({
  task: v.optional(taskName),
  workflow: v.optional(workflow),
  itemsFrom: v.optional(stepName),
  concurrency: v.optional(integer(1)),
  batchSize: v.optional(integer(1)),
  toleratedFailures: v.optional(toleratedFailures),
  ...commonEntries,
});

export const fanInOptions = optionsOf({ task: taskName, stream: v.optional(flag), ...commonEntries });
