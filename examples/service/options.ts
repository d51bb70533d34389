import type { FlexiqOptions } from 'nestjs-flexiq';
import { QUEUE } from './prime.tasks.js';

const ROLES = ['all', 'tracker', 'worker'];

/** A worker seldom needs the database, so it keeps no connection open between two readiness probes. */
const WORKER_POOL = { poolSize: 2, extra: { idleTimeoutMillis: 1_000 } };

/** The module checks the values, and takes numbers as strings. */
export function optionsFrom(env: NodeJS.ProcessEnv): FlexiqOptions {
  const role = env.ROLE?.trim().toLowerCase() ?? 'all';
  if (!ROLES.includes(role)) {
    throw new Error(`ROLE is ${JSON.stringify(env.ROLE)}. Set it to one of: ${ROLES.join(', ')}.`);
  }
  return {
    broker: { url: env.AMQP_URL },
    database: { url: env.DATABASE_URL, ...(role === 'worker' && WORKER_POOL) },
    namespace: env.FLEXIQ_NAMESPACE,
    tracker: role !== 'worker',
    worker: role !== 'tracker' && {
      queues: { [QUEUE]: { concurrency: env.CONCURRENCY } },
      shutdownGraceMs: env.SHUTDOWN_GRACE_MS,
    },
  };
}
