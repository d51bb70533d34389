import { quote } from '../base/check.js';
import { FlexiqError, toNodeError } from '../base/errors.js';
import { UNDEFINED } from '../base/values.js';
import { type Chunk, insertChunks } from '../store/queries/payloads.js';
import { readInputs } from '../store/queries/runs.js';
import { asList } from '../store/stored-values.js';
import { batchSizeOf } from '../workflow/children.js';
import type { FanOutStep, Limits } from '../workflow/plan.js';
import { openedStep, type RunStep, stepAt, type StoredList, type Tally } from '../workflow/state.js';
import { sourcesOf } from './arguments.js';
import type { Changes } from './changes.js';
import { checkResultSize, readStowedResults } from './results.js';

/** Gives steps whose turn has come their jobs. One that cannot have them fails, and harms no other. */
export async function openSteps(changes: Changes, steps: RunStep[]): Promise<void> {
  const fanOuts: RunStep[] = [];
  for (const step of steps) {
    const oversized = checkSourceSizes(step, changes.limits);
    if (oversized) refuse(changes, step, oversized);
    else if (step.planned.kind === 'fanOut') fanOuts.push(step);
    else createDeferredJob(changes, step);
  }
  if (fanOuts.length === 0) return;
  const sources = await readSources(changes, fanOuts);
  const chunks = fanOuts.flatMap((step, position) => expandFanOut(changes, step, sources[position]!));
  insertChunks(changes.transaction, chunks);
}

/** A conditional step must run all the same, so it gets the error in place of the result. */
function checkSourceSizes(current: RunStep, limits: Limits): FlexiqError | undefined {
  const { planned, state } = current;
  for (const source of sourcesOf(current)) {
    const error = checkResultSize(source, limits);
    if (error && (planned.condition === 'on_success' || planned.kind === 'fanOut')) return error;
    if (error) state.withheld = { ...state.withheld, [source.position]: toNodeError(error, source.planned.name) };
  }
  return undefined;
}

/** The one job of a step or a fan-in. Its arguments are read when it is sent. */
function createDeferredJob(changes: Changes, step: RunStep): void {
  open(changes, step, tallyOf(step, 1));
}

/**
 * Costs the same at any width: the children are one range of indexes into the stored list, and get their rows as
 * they settle. Returns the chunks of a list that was not stored yet.
 */
function expandFanOut(changes: Changes, step: RunStep, source: string): Chunk[] {
  const { itemsFrom, workflow, name } = step.planned as FanOutStep;
  const origin =
    itemsFrom === undefined ? "the run's input" : `the result of ${quote(stepAt(step.run, itemsFrom).planned.name)}`;
  const found = asList(changes.transaction, step.run.rootId, source);
  if (typeof found === 'string') {
    const message = `Fan-out ${quote(name)} needs an array of items, but ${origin} is ${found}. Make it an array.`;
    return refuse(changes, step, new FlexiqError('NOT_AN_ARRAY', message));
  }
  const { list, chunks } = found;
  const { maxItems } = changes.limits;
  if (list.count > maxItems) {
    const message =
      `Fan-out ${quote(name)} got ${list.count} items from ${origin}, more than the limit of ${maxItems}. ` +
      'Raise limits.maxItems, or return fewer and larger items.';
    return refuse(changes, step, new FlexiqError('LIMIT_EXCEEDED', message));
  }

  const tally = tallyOf(step, Math.ceil(list.count / (batchSizeOf(step.planned) ?? 1)), list);
  if (workflow) {
    tally.childRuns = { created: 0, active: 0, flawed: 0, cancels: 0, progress: { total: 0, completed: 0, failed: 0 } };
  }
  open(changes, step, tally);
  return chunks;
}

function open(changes: Changes, { run, position, state }: RunStep, tally: Tally): void {
  state.tally = tally;
  const readyAt = changes.notBefore.get(run.rootId) ?? changes.transaction.now();
  if (tally.width === 0) changes.stir(run);
  else if (!tally.childRuns) changes.backlog.open(openedStep(run, position)!, readyAt);
}

function tallyOf({ run }: RunStep, width: number, items?: StoredList): Tally {
  return { generation: run.epoch, width, completed: 0, failed: 0, failedItems: 0, bytes: 0, items };
}

function refuse(changes: Changes, step: RunStep, error: FlexiqError): [] {
  changes.failStep(step, toNodeError(error, step.planned.name));
  return [];
}

/** For each fan-out, the stowed value that should hold its items. */
async function readSources({ transaction }: Changes, fanOuts: RunStep[]): Promise<string[]> {
  const sources = fanOuts.map((step) => sourcesOf(step)[0]);
  const runIds = fanOuts.filter((_, position) => !sources[position]).map(({ run }) => run.id);
  const steps = sources.filter((source) => source !== undefined);
  const [inputs, results] = await Promise.all([readInputs(transaction, runIds), readStowedResults(transaction, steps)]);
  let next = 0;
  return fanOuts.map(({ run }, position) => (sources[position] ? results[next++]! : (inputs.get(run.id) ?? UNDEFINED)));
}
