import { Logger } from '@nestjs/common';
import type { NodeError } from '../base/errors.js';
import type { Span } from '../workflow/children.js';
import type { Step } from '../workflow/plan.js';
import type { OptionLayers } from '../workflow/precedence.js';
import type { Presence } from '../workflow/profile.js';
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
}

export function tokenOf({ id, rootId, runId, step, generation, first, attempts, queue, task }: Token): Token {
  return { id, rootId, runId, step, generation, first, attempts, queue, task };
}

/** Jobs that take one slot and run one after another. */
export interface JobsMessage extends Token, Span {
  epoch: number;
  interruptions: number;
  sentAt: number;
  /** Under a rate limit, the tracker must hear of the start at once. */
  limited: boolean;
  /** After this long, the jobs that have not started go back. */
  budgetMs: number;
  name: string;
  /** What the idempotency keys of the run's nodes start with. */
  keyScope: string;
  kind: Step['kind'];
  batchSize?: number;
  tolerant: boolean;
  stream: boolean;
  options: OptionLayers;
  trace: Record<string, string> | null;
  /** The arguments that all the jobs share, as an encoded array, then their items. Empty if they are too large. */
  values: string[];
}

/** What became of the jobs of a dispatch. Those that it says nothing of go back, with no attempt spent. */
export interface PackReport extends Token {
  /** For the jobs from `first` on: a stowed result, or `FAILURE_MARK` and a `Failure`. */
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

export const jobsMessages = {
  write: ({ values, ...header }: JobsMessage) => frame('jobs', header, values),
  read(body: Buffer): JobsMessage | undefined {
    const message = unframe<JobsMessage>('jobs', body);
    return message && Object.assign(message.header, { values: message.lines });
  },
};

type CountedReport = Omit<Report, 'packs'> & { packs: (Omit<PackReport, 'outcomes'> & { outcomes: number })[] };

export const reportMessages = {
  write({ packs = [], ...rest }: Report): Buffer {
    const header: CountedReport = {
      ...rest,
      packs: packs.map((pack) => ({ ...pack, outcomes: pack.outcomes.length })),
    };
    const lines = packs.flatMap(({ outcomes }) => outcomes);
    return frame('report', header, lines);
  },
  read(body: Buffer): Report | undefined {
    const message = unframe<CountedReport>('report', body);
    if (!message) return undefined;
    let line = 0;
    const take = (count: number) => message.lines.slice(line, (line += count));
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

/** If it stood for work, the rule for lost jobs recovers that. */
export function logUnreadable(body: Buffer, source: string): void {
  new Logger('Flexiq').warn(`Dropped a corrupt or foreign message of ${body.length} bytes from ${source}.`);
}
