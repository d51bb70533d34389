import type { NodeError } from '../../base/errors.js';
import { formatCount } from '../../base/text.js';
import type { FailureGroup } from './failures.js';
import type { ChildCounts } from './run-report.js';

// How the dashboard and the command line put figures into words. Browsers load this, so it imports nothing of Node's.

const UNITS = [
  ['d', 86_400],
  ['h', 3_600],
  ['m', 60],
  ['s', 1],
] as const;

/** In the two largest units: `3m 20s`. */
export function formatDuration(ms: number): string {
  if (ms < 1) return '<1ms';
  if (ms < 1_000) return `${Math.floor(ms)}ms`;
  if (ms < 10_000) return `${Math.floor(ms / 100) / 10}s`;
  const seconds = Math.floor(ms / 1_000);
  const position = UNITS.findIndex(([, size]) => seconds >= size);
  const [[unit, size], next] = [UNITS[position]!, UNITS[position + 1]];
  const rest = next ? Math.floor((seconds % size) / next[1]) : 0;
  return `${Math.floor(seconds / size)}${unit}${rest > 0 ? ` ${rest}${next![0]}` : ''}`;
}

/** Rounded down, so that only what is finished shows 100%. */
export function formatPercent({ total, completed, failed }: Pick<ChildCounts, 'total' | 'completed' | 'failed'>) {
  return `${total > 0 ? Math.floor((100 * (completed + failed)) / total) : 100}%`;
}

/** `1,200/s · 3m 20s left`, once there is a rate to tell. */
export function formatPace({ perSecond, remainingMs }: ChildCounts): string | undefined {
  if (!perSecond) return undefined;
  const [rate, unit] =
    perSecond >= 1 ? [perSecond, 's'] : perSecond >= 1 / 60 ? [perSecond * 60, 'min'] : [perSecond * 3_600, 'h'];
  return `${formatCount(Number(rate.toPrecision(rate < 10 ? 2 : 3)))}/${unit} · ${formatDuration(remainingMs!)} left`;
}

export function formatGroupSize({ count, accuracy }: Pick<FailureGroup, 'count' | 'accuracy'>): string {
  if (accuracy === 'estimate') return `~${formatCount(Number(count.toPrecision(2)))}`;
  return formatCount(count) + (accuracy === 'at least' ? '+' : '');
}

export const SAMPLE_NOTE = 'With this many failures, counts are from a sample, which can miss a rare error.';

/** A stack begins with the message, unless that was changed after it was taken. */
export function formatError({ name, message, stack = '' }: NodeError): string {
  return stack && stack.includes(message) ? stack : `${name}: ${message}\n${stack}`.trimEnd();
}
