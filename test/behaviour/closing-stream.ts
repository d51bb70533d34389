// A worker whose streaming fan-in stops early, just as its database goes away. It then closes, and should exit.
import { startFlexiq } from '../support/apps.js';
import { startProxy } from '../support/proxy.js';

const options = JSON.parse(process.env.OPTIONS!);
const proxy = await startProxy(options.database.url);
const client = await startFlexiq({ ...options, worker: false });
const worker = await startFlexiq(
  { ...options, tracker: false, database: { url: proxy.url } },
  {
    large: () => 'x'.repeat(100_000),
    async first(results) {
      await results[Symbol.asyncIterator]().next();
      proxy.refuse();
    },
  },
);

const handle = await client.queue.workflows
  .define('stream')
  .fanOut('each', { task: 'large' })
  .fanIn('first', { after: 'each', task: 'first', stream: true })
  .submit({ input: Array(100).fill(0) });
process.exitCode = (await handle.wait()).state === 'completed' ? 0 : 1;
await Promise.all([worker.close(), client.close(), proxy.close()]);
process.disconnect!();
