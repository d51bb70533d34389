import { totalLength } from '../base/text.js';
import type { PackOrder, PackReport } from '../broker/messages.js';
import { INLINE_BYTES } from '../store/stored-values.js';

/** The work in one pack. More would save little, and would keep an urgent job waiting longer. */
const PACK_MS = 50;
/** Under a cap, a slot idles from each report until the next pack comes, so packs are worth making longer. */
const CAPPED_PACK_MS = 400;
/** A rate limit counts a pack's jobs from its last start, so this share of the rate can go unused. */
const RATE_PERIOD_SHARE = 0.01;
/** Work that takes less than this is not worth spreading over more slots. */
const MIN_PACK_MS = 0.5;
/** The work in a message that packs share. Work that takes less than this is not worth spreading over more workers. */
const SHARED_MESSAGE_MS = 2;
const MAX_PACK_JOBS = 500;
/** In all the packs of a capped step, which must fit the window together for the cap to be used. */
const MAX_CAPPED_JOBS = 8_000;
/** Scheduling noise that should not break a pack up. */
const BUDGET_SLACK_MS = 10;

const WINDOW_AHEAD_MS = 1_000;
const MAX_WINDOW_FACTOR = 3;

/** A mean of about the last hundred samples. */
class RecentMean {
  value = 0;
  private weight = 0;

  add(sum: number, samples: number): void {
    const kept = Math.min(this.weight, 100);
    this.weight = kept + samples;
    this.value = (this.value * kept + sum) / this.weight;
  }
}

export interface PackShape {
  size: number;
  budgetMs: number;
}

export const SINGLE: PackShape = { size: 1, budgetMs: 0 };

export interface Waiting {
  task: string;
  jobs: number;
  /** How many of its packs can run at once. */
  slots: number;
  capped: boolean;
  ratePeriodMs: number;
  argumentBytesPerJob: number;
}

/** What this tracker has seen of how long work takes. It only sizes packs and windows, so it may be wrong. */
export class Estimates {
  private readonly tasks = new Map<string, { ms: RecentMean; resultBytes: RecentMean }>();
  private readonly packMs = new Map<string, RecentMean>();

  observe({ task, queue, outcomes, elapsedMs, running }: PackReport): void {
    const jobs = outcomes.length + Number(running);
    if (jobs === 0) return;
    if (!this.tasks.has(task)) this.tasks.set(task, { ms: new RecentMean(), resultBytes: new RecentMean() });
    if (!this.packMs.has(queue)) this.packMs.set(queue, new RecentMean());
    const { ms, resultBytes } = this.tasks.get(task)!;
    ms.add(elapsedMs, jobs);
    resultBytes.add(totalLength(outcomes), jobs);
    if (!running) this.packMs.get(queue)!.add(elapsedMs, 1);
  }

  /** How many packs to keep in flight for some slots: one for each, and about a second of work behind them. */
  window(queue: string, slots: number): number {
    const packMs = this.packMs.get(queue)?.value ?? Infinity;
    return Math.ceil(slots * Math.min(1 + WINDOW_AHEAD_MS / packMs, MAX_WINDOW_FACTOR));
  }

  /**
   * How much of a message a pack takes up, where 1 is all of it. Only quick work shares one, and only while the queue's
   * other work has been quick too, since it could wait on a worker that is busy with slow jobs.
   */
  shareOfMessage({ task, queue, count }: Pick<PackOrder, 'task' | 'queue' | 'count'>): number {
    const ownMs = count * (this.tasks.get(task)?.ms.value ?? Infinity);
    return Math.max(ownMs, this.packMs.get(queue)?.value ?? Infinity) / SHARED_MESSAGE_MS;
  }

  /** Packs shrink as a step nears its end, so that its last jobs are spread over the slots. */
  packShape({ task, jobs, slots, capped, ratePeriodMs, argumentBytesPerJob }: Waiting): PackShape {
    const seen = this.tasks.get(task);
    if (!seen) return SINGLE;
    const ms = seen.ms.value;
    const most = Math.min(
      Math.min(MAX_PACK_JOBS, capped ? MAX_CAPPED_JOBS / slots : Infinity),
      Math.min(capped ? CAPPED_PACK_MS : PACK_MS, ratePeriodMs * RATE_PERIOD_SHARE) / ms,
      INLINE_BYTES / Math.max(argumentBytesPerJob, seen.resultBytes.value),
    );
    const size = Math.max(1, Math.floor(Math.min(most, Math.max(jobs / (2 * slots), MIN_PACK_MS / ms))));
    return { size, budgetMs: Math.ceil(2 * size * ms) + BUDGET_SLACK_MS };
  }
}
