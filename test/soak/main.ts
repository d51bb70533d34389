// `npm run soak`: random workflows on private servers, while replicas and servers die at random.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InvalidArgumentError, program } from 'commander';
import { connect } from 'amqplib';
import { startCluster } from './cluster.js';
import { soak } from './soak.js';

const PROBLEMS_SHOWN = 10;

const atLeast = (min) => (text) => {
  if (!/^\d+$/.test(text) || Number(text) < min) throw new InvalidArgumentError(`Give a whole number from ${min} up.`);
  return Number(text);
};

const flags = program
  .name('npm run soak --')
  .description('Checks random workflows while their cluster is struck by faults. FLEXIQ_TEST_BIN picks the servers.')
  .option('--runs <count>', 'how many workflows to run', atLeast(10), 20_000)
  .option('--faults <count>', 'how many faults to spread among them', atLeast(0), 200)
  .option('--minutes <count>', 'start no run after this long, and fail if some were left', atLeast(1), 15)
  .option('--seed <number>', 'picks the workflows and the faults', atLeast(0), 1)
  .parse()
  .opts<any>();

const logDirectory = mkdtempSync(join(tmpdir(), 'flexiq-soak-logs-'));
const problems: string[] = [];
const cluster = await startCluster(logDirectory, (crash) => problems.push(crash));
try {
  console.log(`Seed ${flags.seed}, on ${await describeServers(cluster)}`);
  const began = performance.now();
  const { runs, endings, faults, memory } = await soak(cluster, flags, problems);
  const faultCount = Object.values<number>(faults).reduce((sum, count) => sum + count, 0);
  console.log(`Runs:   ${runs} in ${Math.round((performance.now() - began) / 1_000)} s (${tally(endings)})`);
  console.log(`Faults: ${faultCount} (${tally(faults)})`);
  console.log(`Heap:   ${memory.earlyMb.toFixed(1)} MB early, ${memory.lateMb.toFixed(1)} MB late`);
} finally {
  for (const problem of problems.slice(0, PROBLEMS_SHOWN)) console.error(`\n${problem}`);
  await cluster.dispose();
}

if (problems.length === 0) {
  rmSync(logDirectory, { recursive: true });
  console.log('Passed: every run ended as the interpreter says, nothing is open, and retention left nothing.');
} else {
  console.error(`\nFailed with ${problems.length} problem(s). The replicas' logs are in ${logDirectory}`);
}
// A run that hangs is still being waited for.
process.exit(problems.length === 0 ? 0 : 1);

function tally(counts) {
  const entries = Object.entries(counts).sort(([a], [b]) => a.localeCompare(b));
  return entries.map(([name, count]) => `${count} ${name}`).join(', ');
}

async function describeServers({ postgres, rabbit }) {
  const [{ server_version: version }] = await postgres.query('SHOW server_version');
  const broker = await connect(rabbit.url);
  await broker.close();
  return `RabbitMQ ${broker.connection.serverProperties.version} and PostgreSQL ${version.split(' ')[0]}`;
}
