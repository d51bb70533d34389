export interface RateLimit {
  max: number;
  perMs: number;
}

/** What a worker offers. One that is shutting down offers nothing. */
export interface WorkerProfile {
  /** The host and process, for operators. */
  label: string;
  queues: { name: string; slots: number; rateLimit?: RateLimit }[];
  tasks: { name: string; queue?: string }[];
}

/** How often a busy worker is heard from, and the lease clock moves: often enough that one lapse costs no lease. */
export function pulseMs(leaseMs: number): number {
  return Math.min(1_000, Math.ceil(leaseMs / 5));
}
