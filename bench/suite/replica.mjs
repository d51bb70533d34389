// A replica in a process of its own, which answers the calls of a Deployment: node replica.mjs OPTIONS_AS_JSON
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createApp } from './app.mjs';
import { takeStarts } from './tasks.mjs';
import { now } from './timing.mjs';

// The library's copy: the peers have one of their own, nearer to this file.
const pg = createRequire(new URL('../../package.json', import.meta.url))('pg');

let statements = 0;
let pendingWaits = 0;

// oxlint-disable-next-line typescript/unbound-method -- it is called on each client in turn
const { query } = pg.Client.prototype;
pg.Client.prototype.query = function (...args) {
  statements++;
  return query.apply(this, args);
};

const { queue } = await createApp(JSON.parse(process.argv[2]));

const calls = {
  start: () => queue.runWorker(),
  takeStarts,
  waitFor(runIds) {
    pendingWaits += runIds.length;
    for (const runId of runIds)
      void queue.workflows
        .handle(runId)
        .wait()
        .then(() => pendingWaits--);
  },
  usage() {
    const { user, system } = process.cpuUsage();
    return { at: now(), cpuMs: (user + system) / 1000, statements, pendingWaits, peakRssMb: peakRssKb() / 1024 };
  },
};

/** On Linux, `maxRSS` starts at the size of the process that forked this one. */
function peakRssKb() {
  const status = '/proc/self/status';
  if (!existsSync(status)) return process.resourceUsage().maxRSS;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(status, 'utf8'))[1]);
}

process.on('message', async ([name, argument]) => process.send({ answer: await calls[name](argument) }));
process.on('disconnect', () => process.exit());
process.send({});
