// The list job adds a flow; workers fetch in batches, and flows are resolved every 5 ms, not on the 1 s timer.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { PgBoss } from 'pg-boss';

export async function start({ tasks, concurrency }) {
  const boss = new PgBoss({
    connectionString: process.env.DATABASE_URL,
    useListenNotify: true,
    flowIntervalSeconds: 1,
  });
  boss.on('error', console.error);
  await boss.start();
  const waiters = new Map();

  const processors = {
    async list({ runId, input }) {
      const children = tasks.list(input).map((item) => ({ ref: `${item.index}`, name: 'each', data: { runId, item } }));
      const dependsOn = children.map((child) => child.ref);
      await boss.flow([...children, { ref: 'collect', name: 'collect', data: { runId }, dependsOn }]);
    },
    each: ({ item }) => tasks.each(item),
    async collect({ runId }) {
      const children = await boss.findJobs('each', { data: { runId }, limit: 100_000 });
      waiters.get(runId)(tasks.collect(children.map((child) => child.output).sort((a, b) => a.index - b.index)));
    },
  };
  const workerIds = {};
  for (const [name, processor] of Object.entries(processors)) {
    await boss.createQueue(name, { notify: true });
    const polling = { pollingIntervalSeconds: 0.5, notifyPollingIntervalSeconds: 0.5, burstWhenBatchFull: true };
    workerIds[name] = await boss.work(name, { ...polling, batchSize: concurrency, perJobResults: true }, (jobs) =>
      Promise.all(jobs.map(async ({ id, data }) => ({ id, status: 'completed', output: await processor(data) }))),
    );
  }

  boss.on('flow', () => boss.notifyWorker(workerIds.collect));
  let running = true;
  const resolving = (async () => {
    for (; running; await sleep(5)) await boss.resolveFlow();
  })();

  return {
    async run(input) {
      const runId = randomUUID();
      const finished = new Promise((resolve) => waiters.set(runId, resolve));
      await boss.send('list', { runId, input });
      return finished;
    },
    async stop() {
      running = false;
      await resolving;
      await boss.stop({ graceful: false });
    },
  };
}
