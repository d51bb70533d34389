import type { EntityManager } from 'typeorm';
import * as v from 'valibot';
import { checkOptions, optionsOf } from '../base/check.js';
import { callback, integer, oneOf, periodMs, timerMs } from '../base/rules.js';
import { jobEntries, stepName, workflowName } from '../workflow/options.js';
import { NODE_STATUSES, type NodeStatus, type Progress, RUN_STATES, type RunState } from '../workflow/state.js';

export interface SubmitOptions<TInput = unknown> {
  /** What the steps with no `after` get. */
  input?: TInput;
  /** If a stored run of this workflow has the key already, ended or not, that run is returned instead. */
  idempotencyKey?: string | number;
  /** A transaction on the same database: the run exists only if it commits. */
  manager?: EntityManager;
  /** Starts the run this much later. */
  delayMs?: number;
  /** For every step that has none of its own or from its task. */
  queue?: string;
  /** For every step that has none of its own. Higher goes first. */
  priority?: number;
}

export interface WaitOptions {
  /** Gives up waiting after this long; the run goes on. Default: no limit. */
  timeoutMs?: number;
  /** Gives up waiting when it aborts; the run goes on. */
  signal?: AbortSignal;
  /** Called as the run advances. */
  onProgress?: (progress: Progress) => void;
}

export interface NodesOptions {
  /** Only this step and its children. */
  step?: string;
  status?: NodeStatus;
  /** Default: all of them. */
  limit?: number;
  offset?: number;
}

export interface ListOptions {
  /** The name of the workflow. */
  name?: string;
  state?: RunState;
  idempotencyKey?: string | number;
  /** Lists the child runs of this run, which are otherwise left out. */
  parentRunId?: string;
  /** Default: 50. At most 1,000. */
  limit?: number;
  /** Only runs older than the one with this id: pass the last of a page to get the next. */
  before?: string;
}

export type CheckedSubmitOptions = SubmitOptions & { idempotencyKey?: string };
export type CheckedListOptions = ListOptions & { idempotencyKey?: string; limit: number };

const idempotencyKey = v.pipe(
  v.custom(
    (key) => (typeof key === 'string' && key !== '') || typeof key === 'bigint' || Number.isFinite(key),
    'a number, or a string that is not empty',
  ),
  v.transform(String),
);

const RUN_ID_RULE = 'the id of a run, which is a UUID';
const runId = v.pipe(v.string(RUN_ID_RULE), v.trim(), v.uuid(RUN_ID_RULE), v.toLowerCase());

// TypeORM's own brand, which holds across copies of it. A DataSource has `query` too, but is in no transaction.
const manager = v.custom<EntityManager>(
  (input) => Object(input)['@instanceof'] === Symbol.for('EntityManager'),
  'a TypeORM EntityManager, such as the one that dataSource.transaction() gives, or queryRunner.manager',
);

const signal = v.custom<AbortSignal>(
  (input) => typeof Object(input).aborted === 'boolean',
  "an AbortSignal, such as an AbortController's signal",
);

export const submitEntries = {
  input: v.optional(v.unknown()),
  idempotencyKey: v.optional(idempotencyKey),
  manager: v.optional(manager),
  delayMs: v.optional(periodMs),
  queue: jobEntries.queue,
  priority: jobEntries.priority,
};

const submitOptions = optionsOf(submitEntries);

const waitOptions = optionsOf({
  timeoutMs: v.optional(timerMs()),
  signal: v.optional(signal),
  onProgress: v.optional(callback<WaitOptions['onProgress']>()),
});

const nodesOptions = optionsOf({
  step: v.optional(stepName),
  status: v.optional(oneOf(NODE_STATUSES)),
  limit: v.optional(integer(1)),
  offset: v.optional(integer(0)),
});

const listOptions = optionsOf({
  name: v.optional(workflowName),
  state: v.optional(oneOf(RUN_STATES)),
  idempotencyKey: v.optional(idempotencyKey),
  parentRunId: v.optional(runId),
  limit: v.optional(integer(1, 1_000), 50),
  before: v.optional(runId),
});

export function checkSubmitOptions(options: unknown): CheckedSubmitOptions {
  return checkOptions(submitOptions, options, 'of submit()');
}

export function checkWaitOptions(options: unknown): WaitOptions {
  return checkOptions(waitOptions, options, 'of wait()');
}

export function checkNodesOptions(options: unknown): NodesOptions {
  return checkOptions(nodesOptions, options, 'of nodes()');
}

export function checkListOptions(options: unknown): CheckedListOptions {
  return checkOptions(listOptions, options, 'of list()');
}
