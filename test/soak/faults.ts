import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { QUEUES } from '../model/tasks.js';

/** The faults, in a seeded order. Those that take a server away are rare, because it takes seconds to come back. */
export function planFaults(count, random, { replicas, postgres, rabbit, namespace, leaseMs }) {
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  const queues = ['reports', ...Object.keys(QUEUES).map((queue) => `jobs.${queue}`)];

  const kinds = [
    { name: 'replica SIGKILL', weight: 24, targets: replicas, strike: (replica) => replica.end('SIGKILL') },
    { name: 'replica SIGTERM', weight: 10, targets: replicas, strike: (replica) => replica.end('SIGTERM') },
    { name: 'replica SIGSTOP', weight: 28, targets: replicas, strike: (one, size) => one.freeze(size * 2 * leaseMs) },
    {
      name: 'queue purge',
      weight: 20,
      targets: [rabbit],
      strike: (_, size) => purge(rabbit.url, `${namespace}.${queues[Math.floor(size * queues.length)]}`),
    },
    { name: 'broker kill', weight: 1.5, targets: [rabbit], strike: crash },
    { name: 'broker restart', weight: 1, targets: [rabbit], strike: () => rabbit.restart() },
    { name: 'broker wipe', weight: 1.5, targets: [rabbit], strike: () => rabbit.wipe() },
    { name: 'database cut', weight: 8, targets: [postgres], strike: cutConnections },
    { name: 'database kill', weight: 3, targets: [postgres], strike: crash },
    { name: 'database restart', weight: 3, targets: [postgres], strike: () => postgres.restart() },
  ];

  // Dealt at even steps through the weights and then shuffled, so that each kind gets its share in any soak.
  const deck = kinds.flatMap((kind) => Array.from({ length: kind.weight * 2 }, () => kind));
  const offset = random();
  return Array.from({ length: count }, (_, at) => {
    const { name, targets, strike } = deck[Math.floor(((at + offset) / count) * deck.length)] as any;
    const [target, size] = [pick(targets), random()];
    return { name, target, strike: () => strike(target, size), order: random() };
  }).sort((a, b) => a.order - b.order);
}

/** Lets faults overlap, except on one target. */
export class FaultInjector {
  readonly counts = {};
  private readonly recoveries = new Map();

  constructor(private readonly onProblem) {}

  /** Resolves once the fault has begun. */
  async inject({ name, target, strike }) {
    const turn = this.recoveries.get(target) ?? Promise.resolve();
    const recovery = turn.then(strike).then(
      () => (this.counts[name] = (this.counts[name] ?? 0) + 1),
      (error) => this.onProblem(`After a ${name}: ${error.message}`),
    );
    this.recoveries.set(target, recovery);
    await turn;
  }

  async recovered() {
    await Promise.all(this.recoveries.values());
  }
}

async function crash(server, size) {
  await server.kill();
  await sleep(size * 1_000);
  await server.start();
}

function cutConnections(postgres) {
  return postgres.query(
    `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
     WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`,
  );
}

async function purge(url, queue) {
  const connection = await connect(url);
  try {
    const channel = await connection.createChannel();
    // A refusal also rejects the call in progress.
    channel.on('error', () => {});
    // After a wipe it may not be back yet.
    await channel.assertQueue(queue, { arguments: { 'x-queue-type': 'quorum' } });
    await channel.purgeQueue(queue);
  } finally {
    await connection.close();
  }
}
