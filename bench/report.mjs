// Turns samples into figures, and figures into a table.
import { formatNumber } from './suite/figures.mjs';
import { median } from './suite/timing.mjs';
import { workloads } from './workloads.mjs';

const PEERS = ['bullmq-redis', 'bullmq-postgres', 'pg-boss', 'dbos'];
// Redis syncs its log once a second, so its latency includes no wait for the disk.
const SYNCING_PEERS = PEERS.filter((peer) => peer !== 'bullmq-redis');

export const ENGINES = ['flexiq', ...PEERS];

export function summarize(workload, engine, samples) {
  const row = { workload, engine, unit: workloads[workload].unit };
  if (samples.includes(undefined)) return { ...row, error: 'failed or timed out' };
  const values = samples.map(({ value }) => Number(value.toFixed(1)));
  const peakRssMb = Math.max(...samples.map((sample) => sample.peakRssMb));
  return { ...row, median: median(values), min: Math.min(...values), max: Math.max(...values), peakRssMb };
}

/** One workload's rows, best first. A ratio above 1 is always better than the peer. */
export function formatTable(workload, rows) {
  const { unit, lowerIsBetter } = workloads[workload];
  const ratio = (row, other) => (lowerIsBetter ? other.median / row.median : row.median / other.median);
  const ranked = rows.filter((row) => !row.error).sort((a, b) => ratio(b, a) - 1);
  const comparisons = [['best peer', PEERS], ...(workload === 'latency' ? [['best syncing peer', SYNCING_PEERS]] : [])]
    .map(([title, peers]) => ({ title, best: ranked.find(({ engine }) => peers.includes(engine)) }))
    .filter(({ best }) => best);

  return alignColumns([
    [workload, unit, 'range', 'peak MB', ...comparisons.map(({ title }) => `vs ${title}`)],
    ...ranked.map((row) => [
      `  ${row.engine}`,
      formatNumber(row.median),
      `${formatNumber(row.min)} to ${formatNumber(row.max)}`,
      formatNumber(row.peakRssMb),
      ...comparisons.map(({ best }) => `${ratio(row, best).toFixed(2)}x`),
    ]),
    ...rows.filter((row) => row.error).map((row) => [`  ${row.engine}`, row.error]),
  ]);
}

function alignColumns(lines) {
  const widths = lines[0].map((_, column) => Math.max(...lines.map((cells) => cells[column]?.length ?? 0)));
  const pad = (cell, column) => (column === 0 ? cell.padEnd(widths[0]) : cell.padStart(widths[column]));
  return lines.map((cells) => `${cells.map(pad).join('   ')}\n`).join('');
}
