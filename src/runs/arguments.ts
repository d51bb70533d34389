import { decode } from '../base/values.js';
import { readInputs } from '../store/queries/runs.js';
import type { Sql } from '../store/sql.js';
import { bytesOf, INLINE_BYTES, joinItems, readItems, unstow, valuesGone } from '../store/stored-values.js';
import { itemsOf, type Span } from '../workflow/children.js';
import type { Step } from '../workflow/plan.js';
import { type OpenedStep, openedStep, type RunStep, stepAt } from '../workflow/state.js';
import { reasonOf } from '../workflow/transitions.js';
import { fulfilled, readResults, rejected, resultBytes, resultPages } from './results.js';

// What a job is called with. The tracker reads it to put in a message, a worker when it is too large for one, and a
// handle to show it. It is never stored a second time.

function isStream(step: Step): boolean {
  return step.kind === 'fanIn' && step.stream === true;
}

/** Whether a fan-in's results are left out of its values, to be read and decoded a page at a time. */
export function isPaged({ run, planned }: RunStep): boolean {
  if (planned.kind !== 'fanIn' || planned.condition !== 'on_success') return false;
  return isStream(planned) || resultBytes(openedStep(run, planned.after[0]!)!) > INLINE_BYTES;
}

/** The completed steps whose whole results a step needs: as arguments or, for a fan-out, as items. */
export function sourcesOf({ run, planned, state }: RunStep): OpenedStep[] {
  const positions =
    planned.kind === 'fanOut' ? [planned.itemsFrom ?? []].flat() : isStream(planned) ? [] : planned.after;
  return positions
    .filter((at) => run.steps[at]!.status === 'completed' && !state.withheld?.[at])
    .map((at) => openedStep(run, at)!);
}

/** About how large `readSharedArguments` would be. */
export function sharedArgumentBytes(step: RunStep): number {
  const { args } = step.planned;
  const passed = passedSources(step).reduce((bytes, source) => bytes + resultBytes(source), 0);
  return passed + (takesInput(step) ? step.run.inputBytes! : 0) + (args ? bytesOf(args) : 0);
}

/** For each step, an encoded array of the arguments that come after a child's item or a fan-in's paged results. */
export async function readSharedArguments(sql: Sql, steps: RunStep[]): Promise<string[]> {
  const sources = steps.flatMap(passedSources);
  const runIds = steps.filter(takesInput).map(({ run }) => run.id);
  const [results, inputs] = await Promise.all([readResults(sql, sources), readInputs(sql, runIds)]);
  const resultOf = new Map(sources.map(({ state }, position) => [state, results[position]!]));

  return Promise.all(
    steps.map(async (current) => {
      const { run, planned } = current;
      const args = (sharesResults(current) ? planned.after : []).map((position) => {
        const predecessor = stepAt(run, position);
        const result = resultOf.get(predecessor.state);
        if (planned.condition === 'on_success') return result!;
        const reason = current.state.withheld?.[position] ?? (result === undefined && reasonOf(predecessor));
        return reason ? rejected(JSON.stringify(reason)) : fulfilled(result!);
      });
      if (takesInput(current)) {
        const input = inputs.get(run.id);
        if (!input) throw valuesGone(run.id);
        args.push(await unstow(sql, run.rootId, input));
      }
      if (planned.args) args.push((await unstow(sql, run.rootId, planned.args)).slice(1, -1));
      return joinItems(args);
    }),
  );
}

/** Where the items of some children of a fan-out are stored. */
export function itemSpanOf(step: OpenedStep, children: Span) {
  return { rootId: step.run.rootId, id: step.tally.items!.id, ...itemsOf(step, children) };
}

/** What a message of these jobs holds, however large: their shared arguments, and then their items. */
export async function readJobValues(sql: Sql, step: OpenedStep, jobs: Span): Promise<string[]> {
  const [shared, [items]] = await Promise.all([
    readSharedArguments(sql, [step]),
    step.tally.items ? readItems(sql, [itemSpanOf(step, jobs)]) : [[]],
  ]);
  if (!items) throw valuesGone(step.run.id);
  return shared.concat(items);
}

/** The encoded items of the job at `offset` among those of `values`: none, unless it is a child of a fan-out. */
export function itemsAt(values: string[], offset: number, batchSize = 1): string[] {
  return values.slice(1 + offset * batchSize, 1 + (offset + 1) * batchSize);
}

/** The arguments of the job at `offset` among those of `values`, decoded afresh. */
export function decodeArguments(values: string[], offset: number, kind: Step['kind'], batchSize?: number): unknown[] {
  const shared = values[0] === '[]' ? [] : (decode(values[0]!) as unknown[]);
  if (kind !== 'fanOut') return shared;
  const items = itemsAt(values, offset, batchSize).map(decode);
  shared.unshift(batchSize ? items : items[0]);
  return shared;
}

/** An array or, for a streaming fan-in, something that reads the results anew for each iteration. */
export type PagedResults = unknown[] | AsyncIterable<unknown>;

/** The first argument of a paged fan-in. */
export async function readPagedResults(sql: Sql, { run, planned }: RunStep): Promise<PagedResults> {
  const pages = () => resultPages(sql, openedStep(run, planned.after[0]!)!);
  if (isStream(planned)) {
    return {
      async *[Symbol.asyncIterator]() {
        for await (const page of pages()) for (const result of page) yield decode(result);
      },
    };
  }
  const results: unknown[] = [];
  for await (const page of pages()) for (const result of page) results.push(decode(result));
  return results;
}

/** Whether the outcomes of a step's predecessors are among its shared arguments. */
function sharesResults(step: RunStep): boolean {
  return step.planned.kind !== 'fanOut' && !isPaged(step);
}

function passedSources(step: RunStep): OpenedStep[] {
  return sharesResults(step) ? sourcesOf(step) : [];
}

function takesInput({ run, planned }: RunStep): boolean {
  return planned.kind !== 'fanOut' && planned.after.length === 0 && run.inputBytes !== null;
}
