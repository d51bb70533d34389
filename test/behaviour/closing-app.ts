import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { currentJob } from 'nestjs-flexiq';
import { startFlexiq } from '../support/apps.js';
import { until } from '../support/until.js';

// Closes an app in the middle of its work, and tells what still keeps the process alive.
let busy = false;
const { queue, close } = await startFlexiq(JSON.parse(process.env.OPTIONS!), {
  quick: (item) => item,
  endless() {
    busy = true;
    return sleep(3_600_000, undefined, { signal: currentJob().signal });
  },
});
const input = Array.from({ length: 500 }, (_, index) => index);
const submit = (task) => queue.workflows.define(task).fanOut('each', { task, timeoutMs: 3_600_000 }).submit({ input });

await (await submit('quick')).wait();
await queue.enqueue('quick', [], { delayMs: 3_600_000 });
const waiting = (await submit('endless')).wait({ timeoutMs: 3_600_000, onProgress() {} }).catch(() => {});
await until(() => busy);
await Promise.all([close(), waiting]);

// A destroyed socket is listed until the end of a turn of the event loop.
await nextTurn();
await nextTurn();
process.send!(process.getActiveResourcesInfo(), () => process.disconnect());
