// The fan-out benchmark, beside the peers. See README.md.
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { Command } from 'commander';
import { listOf, positiveInteger } from './flags.mjs';
import { ENGINES, formatTable, summarize } from './report.mjs';
import { engineUrl, takeSample } from './sample.mjs';
import { ensureServer } from './servers.mjs';
import { workloads } from './workloads.mjs';

const WORKLOADS = Object.keys(workloads);

const isEngine = (name) => ENGINES.includes(name) || (name.includes('/') && existsSync(engineUrl(name)));
const usualWorkloads = WORKLOADS.filter((name) => name !== 'huge');

const flags = new Command('npm run bench --')
  .option('--engines <names>', 'engines, or paths of engine modules', listOf(ENGINES, isEngine), ENGINES)
  .option('--workloads <names>', 'workloads; "huge" runs only when named', listOf(WORKLOADS), usualWorkloads)
  .option('--rounds <count>', 'samples of each engine on each workload', positiveInteger, 3)
  .option('--timeout-s <seconds>', 'the longest that one sample may take', positiveInteger, 120)
  .option('--json', 'print a JSON line per workload and engine')
  .parse()
  .opts();

const engines = flags.engines.filter(runsOnThisNode);
await ensureServer('DATABASE_URL');
if (engines.some((engine) => engine === 'flexiq' || !ENGINES.includes(engine))) await ensureServer('AMQP_URL');
if (engines.includes('bullmq-redis')) await ensureServer('REDIS_URL');
console.error(`Node ${process.versions.node}, ${availableParallelism()} cores, median of ${flags.rounds}\n`);

for (const workload of flags.workloads) {
  const rows = await compare(workload);
  console.log(flags.json ? rows.map((row) => JSON.stringify(row)).join('\n') : formatTable(workload, rows));
  if (rows.some((row) => row.engine === 'flexiq' && row.error)) process.exitCode = 1;
}

async function compare(workload) {
  const samples = new Map(engines.map((engine) => [engine, []]));
  // Engines take turns, so that a noisy minute falls on all of them.
  for (let round = 0; round < flags.rounds; round++) {
    for (const [engine, taken] of samples) {
      if (!taken.includes(undefined)) taken.push(await takeSample(engine, workload, flags.timeoutS * 1000));
    }
  }
  return [...samples].map(([engine, taken]) => summarize(workload, engine, taken));
}

function runsOnThisNode(engine) {
  if (engine !== 'pg-boss' || Number.parseInt(process.versions.node) >= 22) return true;
  console.error(
    `pg-boss is left out: it needs Node 22 or later, and this is ${process.versions.node}.\n` +
      'It is the best peer on some workloads, so the ratios below may be too high.\n',
  );
  return false;
}
