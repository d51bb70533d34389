import { Logger } from '@nestjs/common';
import type { NodeError } from '../base/errors.js';
import { FAILURE_MARK } from '../base/values.js';
import type { Span } from '../workflow/children.js';
import type { Step } from '../workflow/plan.js';
import type { OptionLayers } from '../workflow/precedence.js';
import type { Presence } from '../workflow/profile.js';
import type { Delivery } from './broker.js';
import { frame, unframe } from './frame.js';

/** Names one dispatch of consecutive jobs of a step, and finds its run without a lookup. */
export interface Token {
  id: number;
  rootId: string;
  runId: string;
  step: number;
  generation: number;
  first: number;
  /** Spent before this dispatch. */
  attempts: number;
  queue: string;
  task: string;
  /** Its run is at the top of its tree, and has a plan that `isLight`. */
  light: boolean;
}

export function tokenOf({ id, rootId, runId, step, generation, first, attempts, queue, task, light }: Token): Token {
  return { id, rootId, runId, step, generation, first, attempts, queue, task, light };
}

/** A pack: consecutive jobs of a step that take one slot and run one after another. */
export interface PackOrder extends Token, Span {
  epoch: number;
  interruptions: number;
  sentAt: number;
  /** Under a rate limit, the tracker must hear of the start well within this. */
  ratePeriodMs?: number;
  /** After this long, the jobs that have not started go back. */
  budgetMs: number;
  name: string;
  /** What the idempotency keys of the run's nodes start with. */
  keyScope: string;
  kind: Step['kind'];
  batchSize?: number;
  tolerant: boolean;
  /** A fan-in's worker is to read the results itself. */
  paged: boolean;
  options: OptionLayers;
  trace: Record<string, string> | null;
  /** The arguments that all the jobs share, as an encoded array, then their items. Empty if they are too large. */
  values: string[];
}

/** What became of the jobs of a dispatch. Those that it says nothing of go back, with no attempt spent. */
export interface PackReport extends Token {
  /** For the jobs from `first` on: a stowed result, or a `failureLine`. */
  outcomes: string[];
  /** On the worker's clock: when the first job started, and when each one ended. */
  times: number[];
  /** Since the first job started. */
  elapsedMs: number;
  /** Since the last one that did. */
  lastStartAgoMs: number;
  /** The job after the last outcome is still running. Another report will follow, with these outcomes again. */
  running: boolean;
}

export interface Failure {
  /** Absent when the task only asked to run later, which spends no attempt. */
  error?: NodeError;
  /** Absent when that was the last attempt. */
  retryInMs?: number;
}

export function failureLine(failure: Failure): string {
  return FAILURE_MARK + JSON.stringify(failure);
}

/** Undefined for a result. */
export function failureIn(outcome: string): Failure | undefined {
  return outcome.startsWith(FAILURE_MARK) ? (JSON.parse(outcome.slice(FAILURE_MARK.length)) as Failure) : undefined;
}

export interface Heartbeat extends Presence {
  running: { id: number; index: number; lastStartAgoMs: number; progress: number | null }[];
}

/** Sent by trackers to themselves. It queues behind all that workers sent before it, so it can vouch for silence. */
export interface Tick {
  at: number;
  /** Queues that had dispatches in flight and no message waiting. */
  emptyQueues: string[];
}

export interface Report {
  packs?: PackReport[];
  /** Messages that came back from a consumer that vanished. */
  redelivered?: Token[];
  heartbeat?: Heartbeat;
  tick?: Tick;
  /** Queues that have new work. */
  nudge?: string[];
}

/** The epoch spares jobs that a retry has sent since. */
export interface Cancellation {
  runId: string;
  step: number;
  epoch: number;
}

/** Texts travel as the lines of a frame, where they need no escaping. The header says how many each pack has. */
type Counted<Pack, Key extends keyof Pack> = Omit<Pack, Key> & Record<Key, number>;

function takerOf(lines: string[]): (count: number) => string[] {
  let taken = 0;
  return (count) => lines.slice(taken, (taken += count));
}

export const jobsMessages = {
  write(orders: PackOrder[]): Buffer {
    const packs = orders.map((order) => ({ ...order, values: order.values.length }));
    const lines = orders.flatMap(({ values }) => values);
    return frame('jobs', { packs }, lines);
  },
  read(body: Buffer): PackOrder[] | undefined {
    const message = unframe<{ packs: Counted<PackOrder, 'values'>[] }>('jobs', body);
    if (!message) return undefined;
    const take = takerOf(message.lines);
    return message.header.packs.map((pack) => ({ ...pack, values: take(pack.values) }));
  },
};

export const reportMessages = {
  write({ packs: reports = [], ...rest }: Report): Buffer {
    const packs = reports.map((report) => ({ ...report, outcomes: report.outcomes.length }));
    const lines = reports.flatMap(({ outcomes }) => outcomes);
    return frame('report', { ...rest, packs }, lines);
  },
  read(body: Buffer): Report | undefined {
    const message = unframe<Omit<Report, 'packs'> & { packs: Counted<PackReport, 'outcomes'>[] }>('report', body);
    if (!message) return undefined;
    const take = takerOf(message.lines);
    const packs = message.header.packs.map((pack) => ({ ...pack, outcomes: take(pack.outcomes) }));
    return { ...message.header, packs };
  },
};

export const cancelledMessages = {
  write: (steps: Cancellation[]) => frame('cancelled', { steps }),
  read: (body: Buffer) => unframe<{ steps: Cancellation[] }>('cancelled', body)?.header.steps,
};

export const endedMessages = {
  write: (runIds: string[]) => frame('ended', { runIds }),
  read: (body: Buffer) => unframe<{ runIds: string[] }>('ended', body)?.header.runIds,
};

/** For a consumer: passes on each message that `kind` can read, and drops the others. */
export function reading<Message>(
  kind: { read(body: Buffer): Message | undefined },
  source: string,
  onMessage: (message: Message, delivery: Delivery) => void,
): (delivery: Delivery) => void {
  return (delivery) => {
    const message = kind.read(delivery.body);
    if (message) return onMessage(message, delivery);
    logUnreadable(delivery.body, source);
    delivery.ack();
  };
}

/** If it stood for work, the rule for lost jobs recovers that. */
export function logUnreadable(body: Buffer, source: string): void {
  new Logger('Flexiq').warn(`Dropped a corrupt or foreign message of ${body.length} bytes from ${source}.`);
}
