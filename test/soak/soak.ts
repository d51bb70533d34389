import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { leftovers, OPEN_WORK } from '../model/leftovers.js';
import { HANG_MS } from '../model/observe.js';
import { play } from '../model/play.js';
import { seededRandom } from '../model/random.js';
import { scenarios } from '../model/scenarios.js';
import { scratchDirectory } from '../support/scratch.js';
import { until } from '../support/until.js';
import { RETENTION_MS } from './cluster.js';
import { FaultInjector, planFaults } from './faults.js';
import { HeapWatch } from './memory.js';

const MOST_AT_ONCE = 400;
/** A play waits for its run twice, and can say more about a hang than this limit can. */
const PLAY_MS = 2.5 * HANG_MS;
/** The others are checked by their result, error, progress and nodes, and each result depends on all before it. */
const DEEP_ONE_IN = 10;
const STORED = ['runs', 'nodes', 'payloads', 'ranges', 'tombstones'];

/** Plays `runs` scenarios on a cluster while `faults` faults strike it. Whatever goes wrong is added to `problems`. */
export async function soak(cluster, { runs, faults, minutes, seed }, problems) {
  const deadline = performance.now() + minutes * 60_000;
  const directory = scratchDirectory('soak');
  const atOnce = Math.min(MOST_AT_ONCE, Math.ceil(runs / 4));
  const plan = planFaults(faults, seededRandom(seed), cluster);
  const injector = new FaultInjector((problem) => problems.push(problem));
  const heap = new HeapWatch(cluster.survivor, runs);
  const endings = {};
  const checked: string[] = [];
  let [started, finished] = [0, 0];

  async function playOne(number) {
    const [scenario] = fc.sample(scenarios, { seed: seed * 1_000_003 + number, numRuns: 1, unbiased: true });
    const fix = join(directory, String(number));
    const runId = await persist(() => cluster.submitter.ask('submit', scenario, fix), isSubmitOutage);
    const { workflows } = cluster.client.queue;
    const states = await play(scenario, { workflows, runId, fix, deep: number % DEEP_ONE_IN === 0, persist });
    endings[states.at(-1)] = (endings[states.at(-1)] ?? 0) + 1;
    checked.push(runId);
    if (checked.length >= 100) await expire(cluster, checked.splice(0));
  }

  /** The faults are spread over the runs that start after the first wave, so each strikes a cluster under load. */
  const faultsDueBy = (number) => Math.floor((faults * Math.max(0, number + 1 - atOnce)) / (runs - atOnce));

  async function keepPlaying() {
    while (started < runs && performance.now() < deadline) {
      const number = started++;
      for (const fault of plan.slice(faultsDueBy(number - 1), faultsDueBy(number))) await injector.inject(fault);
      await bounded(playOne(number)).catch((error) => problems.push(`Run ${number}: ${error.message}`));
      await heap.afterRun(++finished);
    }
  }

  await Promise.all(Array.from({ length: atOnce }, keepPlaying));
  await injector.recovered();
  if (finished < runs) problems.push(`Only ${finished} of ${runs} runs fitted in ${minutes} minutes.`);
  const memory = heap.verdict();
  if (memory.hasGrown) problems.push('The heap of the replica that was spared has grown.');
  for (const rows of await lastingRows(cluster, OPEN_WORK)) problems.push(`Still open: ${rows}.`);

  // A run that is left after this was made by a repeated submit, or by one that was rolled back.
  await expire(cluster, checked);
  await cluster.tracker.end('SIGTERM');
  if (problems.length === 0) {
    for (const rows of await lastingRows(cluster, STORED)) problems.push(`Left after retention: ${rows}.`);
  }
  return { runs: finished, endings, faults: injector.counts, memory };
}

/** Hands runs to retention, which a tracker looks after every minute and when it starts. */
function expire({ postgres, namespace }, runIds) {
  // In id order, as trackers lock them: a late report can still be on its way to any of these.
  const sql = `UPDATE "${namespace}".runs SET completed_at = completed_at - $2 * interval '1 ms'
    WHERE id = ANY(ARRAY(SELECT id FROM "${namespace}".runs WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE))`;
  return persist(() => postgres.query(sql, [runIds, RETENTION_MS]), isDriverOutage);
}

async function lastingRows(cluster, tables) {
  await until(async () => (await leftovers(cluster, tables)).length === 0, { intervalMs: 200 }).catch(() => {});
  return leftovers(cluster, tables);
}

const isOutage = ({ code }) => code === 'DATABASE_UNAVAILABLE';

/** What `pg` and TypeORM throw, on connections that are not the library's. */
const isDriverOutage = ({ code, message }) =>
  /^(ECONN|EPIPE|57P0)/.test(code) || /Connection terminated|not queryable|already released/.test(message);

const isSubmitOutage = (error) =>
  isOutage(error) || isDriverOutage(error) || ['CLOSED', 'REPLICA_LOST'].includes(error.code);

/** Repeats a call through an outage, as a user would. Any other error is a finding. */
async function persist(call, isPassing: (error) => boolean = isOutage) {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!isPassing(error)) throw error;
      await sleep(500);
    }
  }
}

function bounded(work) {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`It was still going after ${PLAY_MS / 1_000} s.`)), PLAY_MS);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
