import type { NestInterceptor, Type } from '@nestjs/common';
import type { Limits, TaskOptions } from '../workflow/plan.js';
import type { RateLimit } from '../workflow/profile.js';
import type { StorageSettings } from './storage-options.js';

interface QueueSettings {
  concurrency: number;
  rateLimit?: RateLimit;
}

/** The module's options, checked and with their defaults. */
export interface Settings {
  storage: StorageSettings;
  namespace: string;
  worker:
    | false
    | {
        /** Absent: those that its tasks ask for, and `default`. */
        queues?: Record<string, QueueSettings>;
        shutdownGraceMs: number;
      };
  tracker: boolean;
  autoStart: boolean;
  tasks: Record<string, TaskOptions>;
  interceptors: (NestInterceptor | Type<NestInterceptor>)[];
  leaseMs: number;
  migrations: 'run' | 'check';
  retention: { completedMs?: number; failedMs?: number };
  limits: Limits;
  /** For the test engine: no backoff waits, every queue served, and an unknown task fails at once. */
  rehearsal?: boolean;
}
