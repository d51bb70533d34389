import { decode, FAILURE_MARK } from '../base/values.js';
import { decodeArguments, isPaged, readJobValues, readPagedResults } from '../runs/arguments.js';
import { checkResultSize, completedResultStep, readResults } from '../runs/results.js';
import { nodesKeyOf } from '../store/queries/keys.js';
import { readOutcomes } from '../store/queries/nodes.js';
import type { Sql } from '../store/sql.js';
import { referenceTo, unstow } from '../store/stored-values.js';
import { batchSizeOf } from '../workflow/children.js';
import type { Limits } from '../workflow/plan.js';
import type { OpenedStep, Run } from '../workflow/state.js';
import { findNode } from './node-names.js';

/** The results of some runs, in one statement where they are small. A result that is past the limit is an error. */
export async function readRunResults(sql: Sql, runs: Run[], limits: Limits): Promise<(() => unknown)[]> {
  return readStepResults(sql, runs.map(completedResultStep), limits);
}

/** Undefined for a node that has not completed. */
export async function readNodeResult(sql: Sql, run: Run, nodeName: string, limits: Limits): Promise<unknown> {
  const { step, index } = findNode(run, nodeName);
  if (!step) return undefined;
  if (index === undefined) {
    const [result] = await readStepResults(sql, [step.state.status === 'completed' ? step : undefined], limits);
    return result!();
  }
  const [lines] = await readOutcomes(sql, [{ ...nodesKeyOf(step), first: index, count: 1 }], 1);
  const line = lines![0];
  return line && !line.startsWith(FAILURE_MARK) ? decode(await unstow(sql, run.rootId, line)) : undefined;
}

/** Undefined for a node whose arguments are not known yet. A fan-out itself has one argument: its items. */
export async function readNodeArguments(sql: Sql, run: Run, nodeName: string): Promise<unknown[] | undefined> {
  const { step, index } = findNode(run, nodeName);
  if (!step) return undefined;
  if (index === undefined && step.tally.items) {
    const { items } = step.tally;
    return [items.count > 0 ? decode(await unstow(sql, run.rootId, referenceTo(items))) : []];
  }
  const values = await readJobValues(sql, step, { first: index ?? 0, count: 1 });
  const args = decodeArguments(values, 0, step.planned.kind, batchSizeOf(step.planned));
  return isPaged(step) ? [await readPagedResults(sql, step), ...args] : args;
}

/** Each comes as a function, so that every caller decodes a copy of its own. */
async function readStepResults(sql: Sql, steps: (OpenedStep | undefined)[], limits: Limits) {
  const readable = steps.filter((step): step is OpenedStep => step !== undefined && !checkResultSize(step, limits));
  const texts = await readResults(sql, readable);
  const results = new Map(readable.map((step, position) => [step, texts[position]!]));
  return steps.map((step) => (): unknown => {
    if (step && !results.has(step)) throw checkResultSize(step, limits)!;
    return step && decode(results.get(step)!);
  });
}
