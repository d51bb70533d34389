import * as v from 'valibot';
import { byName, checkOptions, optionsOf, type Rule } from '../base/check.js';
import { flag, integer, name, oneOf, periodMs, timerMs } from '../base/rules.js';
import { queueName, taskName, taskOptions } from '../workflow/options.js';
import type { Limits, TaskOptions } from '../workflow/plan.js';
import type { Settings } from './settings.js';
import { type DatabaseSettings, MODULE_PLACE, resolveStorage, type StorageSettings } from './storage-options.js';

/** `T`, with numbers and booleans also as the strings that `ConfigService` gives. */
type FromConfig<T> = { [K in keyof T]?: OrString<T[K]> };
type OrString<T> = T extends number | boolean ? T | string : T;

export interface QueueOptions {
  /** Jobs that this process runs at once. Default: 10. */
  concurrency?: number | string;
  /** All replicas together start at most `max` attempts in any `perMs`. If they disagree, the lowest rate holds. */
  rateLimit?: { max: number | string; perMs: number | string };
}

export interface WorkerOptions {
  /** The queues to serve. Default: those that its tasks ask for, and `default`. */
  queues?: Record<string, QueueOptions>;
  /** At shutdown, jobs still running after this are aborted and go back to the queue. Default: 25 seconds. */
  shutdownGraceMs?: number | string;
}

export interface FlexiqOptions {
  /** RabbitMQ. `url` may list the nodes of a cluster; an undefined one is refused at boot. Needs `database`. */
  broker?: { url: string | readonly string[] | undefined; socketOptions?: object };
  /** TypeORM's PostgreSQL connection options, with a `url` or a `host`. Needs `broker`. */
  database?: FromConfig<DatabaseSettings>;
  /** One process and no servers, with state in `directory` (default: `.flexiq`). Used when no servers are given. */
  embedded?: { directory?: string };
  /** Names the schema in PostgreSQL, and starts every name in RabbitMQ. Default: `'flexiq'`. */
  namespace?: string;
  /** `false`: this process runs no tasks. */
  worker?: WorkerOptions | boolean | string;
  /** `false`: this process advances no runs. */
  tracker?: boolean | string;
  /** `false`: nothing is consumed until `runWorker()`. */
  autoStart?: boolean | string;
  /** Options by task name, over those of its decorator. */
  tasks?: Record<string, FromConfig<Omit<TaskOptions, 'backoff'>> & { backoff?: FromConfig<TaskOptions['backoff']> }>;
  /** Nest interceptors around every task. */
  interceptors?: Settings['interceptors'];
  /** A worker that is silent for longer loses its jobs. Default: 30 seconds. */
  leaseMs?: number | string;
  /** `'check'`: refuse to start on an outdated schema, rather than migrate it. Default: `'run'`. */
  migrations?: 'run' | 'check';
  /** Deletes ended runs, with their child runs, after that long. Default: keep everything. */
  retention?: FromConfig<Settings['retention']>;
  /** Defaults: 1,000,000 items, 128 MiB, 1,000 steps and 16 levels. */
  limits?: FromConfig<Limits>;
}

export const DEFAULT_NAMESPACE = 'flexiq';
export const DEFAULT_CONCURRENCY = 10;

const MIB = 2 ** 20;
const DAY_MS = 24 * 60 * 60 * 1_000;
const MAX_IDENTIFIER_BYTES = 63;

export const namespaceName: Rule<string> = v.pipe(
  name(MAX_IDENTIFIER_BYTES),
  // With dots, two namespaces could name one queue. TypeORM puts a schema's name into SQL unescaped.
  v.regex(/^[^."'\\:$]*$/, `a name with none of . " ' \\ : $`),
  v.regex(/^(?!pg_|(amq|public|information_schema)$)/, 'a name of its own, not one that PostgreSQL or RabbitMQ uses'),
);

const queue = optionsOf({
  concurrency: v.optional(integer(1, 100_000), DEFAULT_CONCURRENCY),
  rateLimit: v.optional(optionsOf({ max: integer(1), perMs: timerMs(1) })),
});

const workerOptions = optionsOf({
  queues: v.optional(
    v.pipe(
      byName(queueName, queue),
      v.minEntries(1, 'an object that names at least one queue. To run no tasks, set worker: false'),
    ),
  ),
  shutdownGraceMs: v.optional(timerMs(), 25_000),
});

const workerSwitch = v.pipe(
  flag,
  v.transform((on) => on && v.parse(workerOptions, {})),
);

const limits = optionsOf({
  maxItems: v.optional(integer(1), 1_000_000),
  // A value is one string, and Node holds none much longer.
  maxValueBytes: v.optional(integer(1, 500 * MIB), 128 * MIB),
  maxSteps: v.optional(integer(1, 30_000), 1_000),
  maxDepth: v.optional(integer(1, 100), 16),
});

export const DEFAULT_LIMITS: Limits = v.parse(limits, {});

const moduleOptions = optionsOf({
  broker: v.unknown(),
  database: v.unknown(),
  embedded: v.unknown(),
  namespace: v.optional(namespaceName, DEFAULT_NAMESPACE),
  worker: v.optional(
    v.lazy((input): Rule<Settings['worker']> => (typeof input === 'object' ? workerOptions : workerSwitch)),
    true,
  ),
  tracker: v.optional(flag, true),
  autoStart: v.optional(flag, true),
  tasks: v.optional(byName(taskName, taskOptions), {}),
  interceptors: v.optional(v.custom<Settings['interceptors']>(Array.isArray, 'an array'), () => []),
  leaseMs: v.optional(timerMs(200, DAY_MS), 30_000),
  migrations: v.optional(oneOf(['run', 'check']), 'run'),
  retention: v.optional(optionsOf({ completedMs: v.optional(periodMs), failedMs: v.optional(periodMs) }), {}),
  limits: v.optional(limits, {}),
});

/** @param storage Replaces `broker`, `database` and `embedded`, which are then not checked: a test has no URLs. */
export function resolveSettings(options: FlexiqOptions | undefined, storage?: StorageSettings): Settings {
  const { broker, database, embedded, ...settings } = checkOptions(moduleOptions, options, MODULE_PLACE);
  return { ...settings, storage: storage ?? resolveStorage({ broker, database, embedded }) };
}
