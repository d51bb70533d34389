import type { PoolConfig } from 'pg';
import type { Limits, TaskOptions } from '../workflow/plan.js';

// PLACEHOLDER OWNED BY THE OPTIONS WORK: keep these field names; move and refine the types freely.
export interface Settings {
  storage:
    | { kind: 'servers'; broker: { urls: string[]; socketOptions?: object }; database: PoolConfig & { url?: string } }
    | { kind: 'embedded'; directory: string }
    | { kind: 'memory' };
  namespace: string;
  worker:
    | false
    | {
        /** Absent: `default` and every queue that this process's tasks name. */
        queues?: Record<string, { concurrency: number; rateLimit?: { max: number; perMs: number } }>;
        shutdownGraceMs: number;
      };
  tracker: boolean;
  autoStart: boolean;
  tasks: Record<string, TaskOptions>;
  leaseMs: number;
  migrations: 'run' | 'check';
  retention: { completedMs?: number; failedMs?: number };
  limits: Limits;
}
