import type { Tick } from '../broker/messages.js';
import type { Dispatch } from '../store/queries/dispatches.js';
import type { Lease } from '../store/queries/workers.js';

/** Time for a worker that lost only its connection to say that it still has the job. */
const REDELIVERY_GRACE_MS = 3_000;
/** A connection that ends after this much silence was timed out: its process is more likely blocked than dead. */
const BLOCKED_MS = 10_000;
/** For how many leases a silent worker is remembered, as the likely reason for what goes missing after it. */
const REMEMBERED_LEASES = 4;

export interface Verdict {
  missingSince: number | null;
  lost: boolean;
  /** A worker was lost with it, rather than only its message. */
  interrupted: boolean;
}

/** The rule for lost jobs, at one tick. All durations are on the lease clock. */
export class Leases {
  /** For each dispatch, the worker that named it most recently. */
  private readonly holders = new Map<number, Lease>();
  private readonly reached = new Map<string, number>();
  /** The queues of workers that went silent without saying that they were leaving. */
  private readonly bereft = new Set<string>();

  constructor(
    private readonly clock: number,
    private readonly leases: Lease[],
    private readonly tick: Tick,
    private readonly leaseMs: number,
  ) {
    for (const lease of leases.toSorted((a, b) => a.heard - b.heard)) {
      for (const id of lease.held) this.holders.set(id, lease);
      for (const [queue, sentAt] of lease.reached)
        this.reached.set(queue, Math.max(sentAt, this.reached.get(queue) ?? 0));
      if (lease.heard + lease.leaseMs < clock) for (const { name } of lease.queues) this.bereft.add(name);
    }
  }

  judge(dispatch: Dispatch): Verdict {
    const { clock } = this;
    const { redelivered, interruptions, queue } = dispatch;
    const holder = this.holders.get(dispatch.id);
    const since = dispatch.missingSince ?? clock;
    const silence = holder ? since - holder.heard : 0;
    if (redelivered && silence >= 0 && silence < BLOCKED_MS) {
      const graceMs = Math.min(REDELIVERY_GRACE_MS, holder?.leaseMs ?? this.leaseMs);
      return { missingSince: since, lost: clock - since >= graceMs, interrupted: true };
    }
    if (holder) {
      // Doubling lets a handler that blocks the event loop finish in the end.
      const lost = clock - holder.heard > holder.leaseMs * 2 ** interruptions;
      return { missingSince: null, lost, interrupted: true };
    }
    if (!this.shouldHaveBeenNamed(dispatch)) return { missingSince: null, lost: false, interrupted: false };
    // A job can block or kill its worker before any heartbeat has named it.
    const interrupted = this.bereft.has(queue);
    return { missingSince: since, lost: clock - since > this.leaseMs * 2 ** interruptions, interrupted };
  }

  /** Workers that are long gone, and hold nothing that is still in flight. */
  departed(dispatches: Dispatch[]): string[] {
    const holding = new Set(dispatches.map(({ id }) => this.holders.get(id)));
    return this.leases
      .filter((lease) => lease.heard + REMEMBERED_LEASES * lease.leaseMs < this.clock && !holding.has(lease))
      .map(({ id }) => id);
  }

  /** It cannot be waiting in the broker. This one test covers a crash before publishing, a purge and a wiped broker. */
  private shouldHaveBeenNamed({ queue, sentAt, addressee, startedAt }: Dispatch): boolean {
    if (sentAt >= this.tick.at) return false;
    // Trackers publish side by side, so a message can fairly be overtaken by one sent a moment later.
    const overtaken = (this.reached.get(queue) ?? 0) > sentAt + this.leaseMs / 4;
    return addressee !== null || startedAt !== null || overtaken || this.tick.emptyQueues.includes(queue);
  }
}
