import { join } from 'node:path';
import { Test } from '@nestjs/testing';
import { FlexiqModule } from '../../dist/esm/index.js';
import { useTestEngine } from '../../dist/esm/testing/index.js';
import { scratchDirectory } from '../../test/support/scratch.js';
import { createApp, logger, withTasks } from '../suite/app.mjs';
import { allRoles, CLIENT_ONLY } from '../suite/deployment.mjs';
import { figure, formatNumber, timed } from '../suite/figures.mjs';
import { defineFanOut, runChecked } from '../suite/runs.mjs';
import { median, medianTime, now, timeOf } from '../suite/timing.mjs';

export const boot = {
  title: 'from nothing to consuming, on the servers',
  async *measure({ deploy }) {
    const [migrating, existing, forked] = [[], [], []];
    while (forked.length < 3) {
      const deployment = deploy();
      migrating.push(await timeOf(() => deployment.local()));
      existing.push(await timeOf(() => deployment.local()));
      forked.push(await timeOf(() => deployment.remote(allRoles())));
      await runChecked(defineFanOut(await deployment.local(CLIENT_ONLY)), { width: 3 });
      await deployment.remove();
    }
    yield figure('the module, with its migration', median(migrating), 'ms');
    yield figure('the module, on an existing schema', median(existing), 'ms');
    yield figure('a whole process, with Node and its imports', median(forked), 'ms');
  },
};

export const inProcessEngines = {
  title: 'the embedded engine and the test engine',
  async *measure({ size }) {
    const options = { ...allRoles(), embedded: { directory: join(scratchDirectory('embedded'), 'state') } };
    const testingModule = () => Test.createTestingModule({ imports: [FlexiqModule.forRoot(allRoles())] });
    const engines = {
      embedded: () => createApp(options),
      test: async () => withTasks(await useTestEngine(testingModule().setLogger(logger)).compile()),
    };

    for (const [name, open] of Object.entries(engines)) {
      yield timed(`${name}: the first boot, and closing`, 1, async () => (await open()).close());
      const start = now();
      const { queue, close } = await open();
      try {
        await queue.runWorker();
        yield figure(`${name}: the next boot`, now() - start, 'ms');
        const [workflow, width] = [defineFanOut(queue), size(10_000, 200)];
        yield timed(`${name}: a three-child run`, size(31, 3), () => runChecked(workflow, { width: 3 }));
        const ms = await medianTime(3, () => runChecked(workflow, { width }));
        yield figure(`${name}: ${formatNumber(width)} wide`, (1000 * width) / ms, 'children/s');
      } finally {
        await close();
      }
    }
  },
};
