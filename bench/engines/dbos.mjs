// Children are queued workflows: DBOS's way to spread work over replicas.
import { DBOS } from '@dbos-inc/dbos-sdk';

export async function start({ tasks, concurrency }) {
  const each = DBOS.registerWorkflow(async (item) => tasks.each(item), { name: 'each' });
  const batch = DBOS.registerWorkflow(
    async (input) => {
      const items = await DBOS.runStep(async () => tasks.list(input), { name: 'list' });
      const children = await Promise.all(
        items.map((item) => DBOS.startWorkflow(each, { queueName: 'children' })(item)),
      );
      const results = [];
      for (const child of children) results.push(await child.getResult({ pollingIntervalMs: 10 }));
      return DBOS.runStep(async () => tasks.collect(results), { name: 'collect' });
    },
    { name: 'batch' },
  );
  DBOS.setConfig({ name: 'bench', systemDatabaseUrl: process.env.DATABASE_URL, logLevel: 'error' });
  await DBOS.launch();
  await DBOS.registerQueue('children', { workerConcurrency: concurrency, minPollingIntervalMs: 10 });
  return { run: (input) => batch(input), stop: () => DBOS.shutdown() };
}
