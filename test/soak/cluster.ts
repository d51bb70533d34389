import { QUEUES } from '../model/tasks.js';
import { onServers, startFlexiq } from '../support/apps.js';
import { startPostgres } from '../support/servers/postgres.js';
import { startRabbitMq } from '../support/servers/rabbitmq.js';
import { Replica } from './replica.js';

const LEASE_MS = 2_000;

/** Far longer than a soak, so only the runs that it has checked and then made to look old are deleted. */
export const RETENTION_MS = 24 * 60 * 60 * 1_000;

/** Private servers, a replica of each role to strike, a `survivor` that is spared, and a `client` in this process. */
export async function startCluster(logDirectory, onCrash) {
  const [postgres, rabbit] = await Promise.all([startPostgres(), startRabbitMq()]);
  const options = {
    ...onServers({ databaseUrl: postgres.url, amqpUrl: rabbit.url }),
    leaseMs: LEASE_MS,
    retention: { completedMs: RETENTION_MS, failedMs: RETENTION_MS },
  };
  const client = await startFlexiq({ ...options, worker: false, tracker: false });

  // A grace that some handlers overrun.
  const worker = { queues: QUEUES, shutdownGraceMs: 20 };
  const start = (name, role) => new Replica(name, { ...options, ...role }, logDirectory, onCrash);
  const survivor = start('survivor', { worker });
  const tracker = start('tracker', { worker: false });
  const submitter = start('submitter', { worker: false, tracker: false });
  const replicas = [start('worker', { worker, tracker: false }), start('all-in-one', { worker }), tracker, submitter];
  await Promise.all([survivor, ...replicas].map((replica) => replica.ready()));

  async function dispose() {
    for (const replica of [survivor, ...replicas]) replica.dispose();
    await client.close();
    await Promise.all([postgres.dispose(), rabbit.dispose()]);
  }

  return { ...options, postgres, rabbit, client, survivor, tracker, submitter, replicas, dispose };
}
