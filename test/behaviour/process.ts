// A replica in a process of its own. It tells its parent when it is ready and what it runs, and submits when asked.
import { currentJob } from 'nestjs-flexiq';
import { startFlexiq } from '../support/apps.js';

const tell = (message: object) => process.send!(message);

const { queue, close } = await startFlexiq(JSON.parse(process.env.OPTIONS!), {
  list: (count: number) => Array.from({ length: count }, (_, index) => index),
  square: async (item: number) => {
    tell({ started: item, attempt: currentJob().attempt });
    if (item >= Number(process.env.HANG_FROM)) await new Promise(() => {});
    return item * item;
  },
  weigh: async (texts: AsyncIterable<string>) => {
    let length = 0;
    for await (const text of texts) length += text.length;
    return length;
  },
  total: (squares: number[]) => squares.reduce((a, b) => a + b, 0),
});

process.on('message', async ({ count, concurrency }) => {
  const { runId } = await queue.workflows
    .define('squares')
    .step('list', 'list')
    .fanOut('square', { after: 'list', task: 'square', concurrency, maxRetries: 0 })
    .fanIn('total', { after: 'square', task: 'total' })
    .submit({ input: count });
  tell({ runId });
});
process.on('disconnect', close);
tell({ ready: true });
