import { v7 as uuid } from 'uuid';
import { type Chunk, insertChunks } from '../store/queries/payloads.js';
import { findRunIdByKey, hashKey, insertAbsentRuns, type NewRun } from '../store/queries/runs.js';
import { bytesOf, stow } from '../store/stored-values.js';
import type { JobOptions, Plan } from '../workflow/plan.js';
import type { Origin, Run } from '../workflow/state.js';
import type { Changes } from './changes.js';

/** A run that is yet to be stored. It has its id from the start, so storing it is safe to repeat. */
export interface Submission {
  id: string;
  rootId: string;
  plan: Plan;
  defaults: JobOptions;
  /** Stowed. */
  input: string | null;
  chunks: Chunk[];
  trace: Run['trace'];
  idempotencyKey?: string;
  delayMs?: number;
  parent?: { id: string; origin: Origin };
}

type Details = Omit<Submission, 'id' | 'rootId' | 'input' | 'chunks'>;

/** @param input Encoded, whole or as the items of an array. */
export function prepareRun(details: Details, input: string | string[] | undefined, rootId?: string): Submission {
  const id = uuid();
  const chunks: Chunk[][] = [];
  const stowed = (value: string | string[]) => {
    const { text, chunks: more } = stow(rootId ?? id, value);
    chunks.push(more);
    return text;
  };
  // The plan is read for every report, so large fixed arguments are kept out of it.
  const slim = (plan: Plan): Plan => ({
    ...plan,
    steps: plan.steps.map((step) => ({
      ...step,
      args: step.args && stowed(step.args),
      ...(step.kind === 'fanOut' && step.workflow && { workflow: slim(step.workflow) }),
    })),
  });
  const plan = details.parent ? details.plan : slim(details.plan);
  const text = input === undefined ? null : stowed(input);
  return { ...details, id, rootId: rootId ?? id, plan, input: text, chunks: chunks.flat() };
}

/** For runs that cannot exist yet. Their rows are written once, with the rest of the changes. */
export function createNewRuns(changes: Changes, submissions: Submission[]): void {
  for (const submission of submissions) changes.create(newRun(submission, changes.transaction.now()));
  storeInputs(changes, submissions);
}

/** Returns the id of the run for each submission, which is an earlier run's if that has the same name and key. */
export async function createAbsentRuns(changes: Changes, submissions: Submission[]): Promise<string[]> {
  const { transaction } = changes;
  const runs = submissions.map((submission) => newRun(submission, transaction.now()));
  // Two transactions with the same keys must wait for them in the same order.
  const keyOf = ({ keyHash, name }: NewRun) => (keyHash ? keyHash + name : '');
  const ordered = runs.toSorted((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)));
  const inserted = await insertAbsentRuns(transaction, ordered);

  const created = submissions.filter(({ id }) => inserted.has(id));
  storeInputs(changes, created);
  return Promise.all(
    runs.map(async (run, position) => {
      if (inserted.has(run.id)) changes.stir(run);
      if (inserted.has(run.id) || !run.keyHash) return run.id;
      const holder = await findRunIdByKey(transaction, run.name, run.keyHash);
      // Retention has just deleted the run that had the key.
      return holder ?? (await createAbsentRuns(changes, [submissions[position]!]))[0]!;
    }),
  );
}

function storeInputs({ transaction, notBefore }: Changes, submissions: Submission[]): void {
  const chunks = submissions.flatMap((submission) => submission.chunks);
  insertChunks(transaction, chunks);
  for (const { id, input, delayMs } of submissions) {
    transaction.memo.inputs.set(id, input);
    if (delayMs) notBefore.set(id, transaction.now() + delayMs);
  }
}

function newRun({ id, rootId, plan, defaults, input, trace, idempotencyKey, parent }: Submission, now: number): NewRun {
  return {
    id,
    rootId,
    parentId: parent?.id ?? null,
    origin: parent?.origin ?? null,
    name: plan.name,
    plan,
    defaults,
    input,
    inputBytes: input === null ? null : bytesOf(input),
    keyHash: idempotencyKey === undefined ? null : hashKey(idempotencyKey),
    trace,
    state: 'running',
    steps: plan.steps.map(() => ({ status: 'pending' })),
    epoch: 0,
    cancels: 0,
    createdAt: now,
    completedAt: null,
  };
}
