import fc from 'fast-check';
import { LARGE } from './behaviour.js';

/** Picks among constants, each given as `[weight, value]`. Shrinks towards the first. */
const weighted = (...choices) =>
  fc.constantFrom(...choices.flatMap(([weight, value]) => Array.from({ length: weight }, () => value)));

/** A value in one draw of `odds`, and otherwise nothing. */
const oneIn = (odds, value) =>
  fc.oneof(
    { withCrossShrink: true },
    { weight: odds - 1, arbitrary: fc.constant(undefined) },
    { weight: 1, arbitrary: value },
  );

const between = (min, max) => fc.integer({ min, max });
const queue = weighted([2, 'default'], [2, 'side'], [1, 'limited']);
const priority = fc.constantFrom(1, -1, 7, 2 ** 31 - 1, -(2 ** 31));
const smallValues = [1, 'text', null, 'nul\0', '\ud800', NaN, new Date(0), 2n ** 70n, { nested: [undefined] }];
const value = weighted(...smallValues.map((small) => [15, small]), [1, 'large'.padEnd(LARGE, '-')]);

/** What a task does; `behaviour.ts` gives these their meaning. Sizes multiply with depth, so they fall with it. */
const script = (depth) =>
  fc.record({
    outcomes: fc.array(
      weighted([30, 'succeed'], [3, 'failOnce'], [2, 'failTwice'], [2, 'postpone'], [2, 'failUntilFixed'], [1, 'fail']),
      { minLength: 1, maxLength: 4 },
    ),
    returns: weighted(
      [20, 'text'],
      [12, 'list'],
      [3, 'nothing'],
      [3, 'rich'],
      ...(depth < 2
        ? [
            [1, 'largeText'],
            [1, 'largeList'],
          ]
        : []),
    ),
    length: weighted([3, 1], [3, 2], [3, 3], [2, 0], [2, 5], [1, [24, 6, 4][depth]]),
    workMs: weighted([6, 0], [2, 5], [1, 40]),
  });

/** A step before it has a place in a graph. Its numbers pick among whatever steps come before it. */
const looseStep = (depth) =>
  fc.record({
    kind: weighted([2, 'step'], [3, 'fanOut'], [3, 'fanIn']),
    after: weighted([6, 1], [2, 0], [2, 2], [1, 3]).chain((count) =>
      fc.array(fc.nat(5), { minLength: count, maxLength: count }),
    ),
    position: fc.nat(9),
    condition: weighted([8, 'on_success'], [1, 'on_failure'], [1, 'always']),
    task: weighted([5, 'plain'], [1, 'pinned']),
    script: script(depth),
    args: oneIn(4, fc.array(value, { maxLength: 2 })),
    queue: oneIn(5, queue),
    priority: oneIn(4, priority),
    maxRetries: oneIn(3, between(0, 2)),
    itemsFrom: oneIn(4, fc.nat(5)),
    wildSource: oneIn(8, fc.constant(true)),
    concurrency: oneIn(3, between(1, 3)),
    batchSize: oneIn(4, between(1, 4)),
    toleratedFailures: oneIn(3, fc.constantFrom(0, 1, 2, '34%', '50%', '100%')),
    stream: oneIn(3, fc.constant(true)),
    workflow: depth < 2 ? oneIn(5, looseSteps(depth + 1)) : fc.constant(undefined),
  });

const looseSteps = (depth) => fc.array(looseStep(depth), { minLength: 1, maxLength: [7, 3, 2][depth] });

/** A workflow with its input, how it is submitted, and what is then done to the run. It is plain data. */
export const scenarios = fc
  .record({
    steps: looseSteps(0),
    input: fc.oneof({ weight: 6, arbitrary: fc.array(value, { maxLength: 5 }) }, fc.constant(undefined), value),
    defaults: fc.record({ queue: oneIn(6, queue), priority: oneIn(4, priority), delayMs: oneIn(8, between(1, 300)) }),
    submission: weighted([5, 'once'], [1, 'twice'], [1, 'inTransaction'], [1, 'afterRollback']),
    cancel: oneIn(5, fc.record({ afterMs: fc.nat(600), twice: weighted([3, false], [1, true]) })),
    // At once, it can meet handlers of the first go that are still running.
    retry: weighted([2, undefined], [3, 'later'], [1, 'atOnce']),
  })
  .map(({ steps, ...rest }) => ({ steps: wire(steps), ...rest }));

/** Joins loose steps into a valid graph, and declares them in an order that has nothing to do with it. */
function wire(looseSteps) {
  const steps: any[] = [];
  for (const loose of looseSteps) steps.push(place(loose, steps));
  const positionOf = (step) => looseSteps[steps.indexOf(step)].position;
  return steps.toSorted((a, b) => positionOf(a) - positionOf(b));
}

function place(loose, earlier) {
  const fanOut = loose.kind === 'fanIn' && pick(earlier.filter(isFanOut), loose.after[0] ?? 0);
  const picked = fanOut ? [fanOut] : loose.after.map((number) => pick(earlier, number)).filter(Boolean);
  const after = [...new Set(picked.map(({ name }) => name))];
  const { task, script, args, queue, priority, maxRetries } = loose;
  const condition = after.length > 0 ? loose.condition : 'on_success';
  const step = { name: `s${earlier.length}`, kind: 'step', after, condition, queue, priority };
  const job = { task, script: { ...script }, args, maxRetries };

  if (loose.kind === 'fanOut') return { ...step, ...placeFanOut(loose, job, after, earlier) };
  if (!fanOut) return { ...step, ...job };
  // It is left open whether a fan-in inherits what the fan-out has only from its task.
  if (fanOut.task === 'pinned') job.task = 'pinned';
  return { ...step, ...job, kind: 'fanIn', stream: condition === 'on_success' ? loose.stream : undefined };
}

function placeFanOut(loose, job, after, earlier) {
  const { concurrency, batchSize, toleratedFailures } = loose;
  const named = loose.itemsFrom !== undefined || after.length > 1;
  const ancestors = earlier.filter(({ name }) => ancestorsOf(after, earlier).includes(name));
  const source = named ? pick(ancestors, loose.itemsFrom ?? 0) : earlier.find(({ name }) => name === after[0]);
  // Left to chance, most sources would be no arrays, and little would run after them.
  if (source?.script && !isFanOut(source) && !loose.wildSource) {
    source.script.returns = source.script.returns.startsWith('large') ? 'largeList' : 'list';
  }
  const children = loose.workflow
    ? { workflow: wire(loose.workflow), maxRetries: job.maxRetries }
    : { ...job, batchSize };
  return { kind: 'fanOut', itemsFrom: named ? source?.name : undefined, concurrency, toleratedFailures, ...children };
}

/** The steps with these names, and all that they come after. */
export function ancestorsOf(names, steps) {
  return names.flatMap((name) => [name, ...ancestorsOf(steps.find((step) => step.name === name).after, steps)]);
}

const isFanOut = ({ kind }) => kind === 'fanOut';

/** Counts back from the last, so that small numbers make chains. */
const pick = (steps, number) => steps.at(-1 - (number % steps.length));
