import { availableParallelism } from 'node:os';
import { Command } from 'commander';
import { listOf } from '../flags.mjs';
import { ensureServer } from '../servers.mjs';
import { Deployment } from './deployment.mjs';
import { formatFigure, formatHeading, isMissed } from './figures.mjs';

/**
 * Runs the cases that the command line picks. A case is `{ title, onlyWhenNamed?, measure }`, where `measure` yields
 * figures and throws on a wrong result. It gets `deploy()`, for a fresh namespace, and `size(full, quick)`.
 */
export async function runSuite(script, cases) {
  const { cases: picked, quick } = parseFlags(script, cases);
  await ensureServer('DATABASE_URL');
  await ensureServer('AMQP_URL');

  console.log(`Node ${process.versions.node}, ${availableParallelism()} cores`);
  if (quick) console.log('Quick sizes: this checks the benchmark, and its figures mean nothing.');
  const missed = [];
  for (const name of picked) {
    console.log(formatHeading(name, cases[name].title));
    try {
      if ((await runCase(cases[name], quick)).some(isMissed)) missed.push(name);
    } catch (error) {
      console.error(`  Failed:`, error);
      process.exitCode = 1;
    }
  }
  if (missed.length > 0) console.log(`\nMissed a target: ${missed.join(', ')}`);
}

async function runCase({ measure }, quick) {
  const deployments = [];
  const figures = [];
  const deploy = () => deployments[deployments.push(new Deployment()) - 1];
  try {
    for await (const figure of measure({ deploy, size: (full, small) => (quick ? small : full) })) {
      console.log(formatFigure(figure));
      figures.push(figure);
    }
    return figures;
  } finally {
    for (const deployment of deployments) await deployment.remove();
  }
}

function parseFlags(script, cases) {
  const names = Object.keys(cases);
  const describe = ([name, { title, onlyWhenNamed }]) =>
    `  ${name.padEnd(18)}${title}${onlyWhenNamed ? '; runs only when named' : ''}`;

  const flags = new Command(`npm run ${script} --`)
    .option('--cases <names>', 'the cases to run, with commas between them', listOf(names))
    .option('--quick', 'small sizes, to check the benchmark itself')
    .addHelpText('after', ['', 'Cases:', ...Object.entries(cases).map(describe)].join('\n'))
    .parse()
    .opts();
  return { cases: names.filter((name) => flags.quick || !cases[name].onlyWhenNamed), ...flags };
}
