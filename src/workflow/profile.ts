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

/** What a worker says of itself in each heartbeat. */
export interface Presence {
  id: string;
  /** The heartbeat's number. */
  sequence: number;
  /** Changes whenever the profile does. */
  revision: number;
  leaseMs: number;
  profile: WorkerProfile;
  /** The ids of the dispatches that it has. */
  held: number[];
  /** For each queue, when the latest message that it has had from there was sent. */
  reached: [queue: string, sentAt: number][];
}

/** How often a busy worker is heard from, and the lease clock moves: often enough that one lapse costs no lease. */
export function pulseMs(leaseMs: number): number {
  return Math.min(1_000, Math.ceil(leaseMs / 5));
}
