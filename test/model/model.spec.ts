import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import fc from 'fast-check';
import { DataSource } from 'typeorm';
import { onServers, startFlexiq } from '../support/apps.js';
import { dropNamespace } from '../support/namespace.js';
import { describeWith } from '../support/requirements.js';
import { scratchDirectory } from '../support/scratch.js';
import { until } from '../support/until.js';
import { leftovers, OPEN_WORK } from './leftovers.js';
import { unreliableNetwork } from './network.js';
import { play } from './play.js';
import { rareScenarios } from './rare-scenarios.js';
import { scenarios } from './scenarios.js';
import { submitScenario } from './submit.js';
import { modelTasks, QUEUES, RATE_LIMIT } from './tasks.js';
import { createWitness } from './witness.js';

const SEED = Number(process.env.FLEXIQ_MODEL_SEED ?? 1);
const CASES = Number(process.env.FLEXIQ_MODEL_CASES ?? 300);
const AT_ONCE = Math.min(CASES, 100);
const SHORT_LEASE_MS = 600;
const SHRINK_MS = 30_000;
const TIMEOUT_MS = 240_000 + CASES * 500;

describeWith('servers')(`random workflows, against an interpreter (FLEXIQ_MODEL_SEED=${SEED})`, () => {
  let options, apps, dataSource, directory, network;

  beforeEach(async () => {
    [options, apps, directory] = [onServers(), [], scratchDirectory('model')];
    dataSource = await new DataSource({ type: 'postgres', ...options.database, poolSize: 3 }).initialize();
  });

  afterEach(async () => {
    network?.close();
    await Promise.all([dataSource.destroy(), ...apps.map((app) => app.close())]);
    await dropNamespace(options.namespace, { queues: Object.keys(QUEUES) });
  });

  /** A client, two workers and two trackers, so that every job and report crosses the broker. */
  async function startApps(tasks, settings = {}) {
    const worker = { tracker: false, worker: { queues: QUEUES } };
    for (const role of [{ worker: false, tracker: false }, worker, worker, { worker: false }, { worker: false }]) {
      apps.push(await startFlexiq({ ...options, ...settings, ...role }, role === worker ? tasks : {}));
    }
  }

  async function playOne(scenario) {
    const { queue } = apps[0];
    const fix = join(directory, randomUUID());
    const runId = await submitScenario(queue, dataSource, scenario, fix);
    return play(scenario, { workflows: queue.workflows, runId, fix });
  }

  async function playScenarios(seed) {
    const endings = new Set();
    let played = 0;
    const property = fc.asyncProperty(scenarios, async (scenario) => {
      endings.add((await playOne(scenario)).join(', then '));
      played++;
    });
    await checkSideBySide(property, seed);

    const everyWay = ['completed', 'failed', 'cancelled', 'failed, then completed', 'cancelled, then completed'];
    expect([...endings]).toEqual(expect.arrayContaining(everyWay));
    expect(await leftovers(options, [`runs WHERE parent_id IS NULL`])).toEqual([expect.stringMatching(`^${played} `)]);
    await until(async () => (await leftovers(options, OPEN_WORK)).length === 0).catch(() => {});
    expect(await leftovers(options, OPEN_WORK)).toEqual([]);
  }

  it(
    'end as it says, with each attempt run once and no cap or rate limit exceeded',
    async () => {
      const witness = createWitness();
      await startApps(modelTasks(witness.handler));
      await playScenarios(2 * SEED);
      expect(witness.breaches).toEqual([]);
      // A handler reads the clock a moment after its worker did.
      expect(witness.busiest(RATE_LIMIT.perMs * 0.75)).toBeLessThanOrEqual(RATE_LIMIT.max);
    },
    TIMEOUT_MS,
  );

  it(
    'end as it says while jobs, reports and broadcasts are dropped, repeated and reordered',
    async () => {
      await startApps(modelTasks(), { leaseMs: SHORT_LEASE_MS });
      network = unreliableNetwork(SEED, SHORT_LEASE_MS);
      for (const { app } of apps) network.attach(app);
      await playScenarios(2 * SEED + 1);
      expect(Object.values(network.counts)).not.toContain(0);
    },
    TIMEOUT_MS,
  );

  it.each(Object.entries(rareScenarios))('include %s', async (_, scenario) => {
    await startApps(modelTasks());
    expect((await playOne(scenario)).at(-1)).toBe('completed');
  });
});

/** fast-check plays one case at a time, so many checks run at once, and only the first that fails is shrunk. */
async function checkSideBySide(property, seed) {
  const parameters = { numRuns: Math.ceil(CASES / AT_ONCE), unbiased: true };
  const checks = await Promise.all(
    Array.from({ length: AT_ONCE }, (_, lane) =>
      fc.check(property, { ...parameters, seed: seed * AT_ONCE + lane, endOnFailure: true }),
    ),
  );
  const failures = checks.filter(({ failed }) => failed);
  if (failures.length === 0) return;
  const [first] = failures;
  const replay = { seed: first.seed, path: first.counterexamplePath!, interruptAfterTimeLimit: SHRINK_MS };
  const shrunk = await fc.check(property, { ...parameters, ...replay });
  const headlines = failures.map(({ errorInstance }) => String(errorInstance).split('\n')[0].slice(0, 300));
  throw new Error(
    `${headlines.join('\n')}\n\nThe smallest case found:\n${String(shrunk.errorInstance ?? first.errorInstance)}`,
  );
}
