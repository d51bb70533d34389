import type { OpenedStep, RunStep } from '../../workflow/state.js';
import { Columns } from '../columns.js';
import { lookUp, type Transaction } from '../sql.js';

// How rows name a step, in TypeScript and in SQL. In a row or a message, `step` is a position in the plan.

export interface StepKey {
  runId: string;
  step: number;
}

/** The nodes of one opening of one step. */
export interface NodesKey extends StepKey {
  generation: number;
}

export const STEP_KEY = { runId: 'uuid', step: 'int' } as const;
export const NODES_KEY = { ...STEP_KEY, generation: 'int' } as const;
export const STEPS = new Columns<StepKey>(STEP_KEY);

export function stepKeyOf({ run, position }: RunStep): StepKey {
  return { runId: run.id, step: position };
}

export function nodesKeyOf({ run, position, tally }: OpenedStep): NodesKey {
  return { runId: run.id, step: position, generation: tally.generation };
}

/** A step's key as one string, which `STEP_ID` gives in SQL. */
export function stepIdOf({ runId, step }: StepKey): string {
  return `${runId}/${step}`;
}

export const STEP_ID = "(run_id || '/' || step)";

/** SQL for the nodes whose key is the first three parameters. */
export const IN_STEP = '(run_id, step, generation) = ($1, $2, $3)';

/** SQL that joins the rows of `table` to a batch of steps. */
export function ofGivenStep(table: string): string {
  return `${lookUp(`${table}.run_id`, 'given.run_id')} AND ${table}.step = given.step`;
}

export function deleteOfSteps(sql: Transaction, table: 'lanes' | 'ranges', steps: StepKey[]): void {
  if (steps.length === 0) return;
  sql.write(
    `DELETE FROM ${sql.schema}.${table} stored USING ${STEPS.given} given WHERE ${ofGivenStep('stored')}`,
    STEPS.values(steps),
  );
}
