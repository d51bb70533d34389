import { formatCount, pluralize, shortened } from '../base/text.js';
import type { FailureGroup, Failures } from '../client/inspection/failures.js';
import type { ChildCounts, RunReport, StepReport } from '../client/inspection/run-report.js';
import {
  formatDuration,
  formatGroupSize,
  formatPace,
  formatPercent,
  SAMPLE_NOTE,
} from '../client/inspection/wording.js';
import { columns, indented, printable, section, styled, styledStatus } from './terminal.js';

const BAR_WIDTH = 20;
export const MAX_MESSAGE_LENGTH = 300;

export function formatTime(time: Date): string {
  return `${time.toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}

export function headline({ name, state, elapsedMs, cancelling }: RunReport): string {
  const lasted = `${state === 'running' ? 'for' : 'after'} ${formatDuration(elapsedMs)}`;
  return `${styled('bold', printable(name))} ${styledStatus(state)} ${lasted}${cancelling ? ', being cancelled' : ''}`;
}

export function stepLines(steps: StepReport[]): string[] {
  const bars = process.stdout.isTTY;
  const rows = steps.map((step) => [
    printable(step.nodeName),
    styledStatus(step.status),
    bars && step.children ? bar(step.children) : '',
    stepSummary(step),
  ]);
  return columns(rows);
}

export function stepSummary({ children, status, attempts, elapsedMs, waitingReason }: StepReport): string {
  const parts = [
    children &&
      `${formatPercent(children)} · ${formatCount(children.completed)}/${formatCount(children.total)} completed`,
    children?.failed && styled('red', `${formatCount(children.failed)} failed`),
    children?.cancelled && `${formatCount(children.cancelled)} cancelled`,
    children && formatPace(children),
    attempts > 1 && pluralize(attempts, 'attempt'),
    elapsedMs !== undefined && status !== 'running' && status !== 'pending' && formatDuration(elapsedMs),
    waitingReason && styled('yellow', printable(waitingReason)),
  ];
  return parts.filter(Boolean).join(' · ');
}

export function failureLines({ groups, omitted }: Failures): string[] {
  if (groups.length === 0) return [];
  const notes = [
    ...(omitted > 0 ? [`And ${pluralize(omitted, 'rarer error')}.`] : []),
    ...(groups.some(({ accuracy }) => accuracy === 'estimate') ? [SAMPLE_NOTE] : []),
  ];
  return section('Failures', [...groups.flatMap(groupLines), ...notes]);
}

function groupLines(group: FailureGroup): string[] {
  const size = styled(group.retrying ? 'yellow' : 'red', `${formatGroupSize(group)} ×`);
  const error = printable(shortened(`${group.name}: ${group.message}`, MAX_MESSAGE_LENGTH));
  const samples = group.samples.map(({ nodeName, item = '' }) => [printable(nodeName), styled('dim', printable(item))]);
  return [`${size} ${error}${group.retrying ? ' (to be tried again)' : ''}`, ...indented(columns(samples), 4)];
}

function bar({ total, completed, failed }: ChildCounts): string {
  // One failure in a million still shows.
  const red = total && Math.ceil((failed / total) * BAR_WIDTH);
  const settled = total ? Math.floor(((completed + failed) / total) * BAR_WIDTH) : BAR_WIDTH;
  const green = Math.max(settled - red, 0);
  const rest = BAR_WIDTH - green - red;
  return styled('green', '█'.repeat(green)) + styled('red', '▓'.repeat(red)) + styled('dim', '░'.repeat(rest));
}
