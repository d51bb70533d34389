import { formatCount } from '../../../base/text.js';
import type { NodeStatus, Progress } from '../../../workflow/state.js';

/** Each status has a shape of its own, so that colour is never the only sign. */
const MARKS: Record<NodeStatus, string> = {
  pending: 'M8 4.5V8l2.2 1.6',
  running: 'M6.5 5.2v5.6L11 8z',
  completed: 'M5 8.3l2.1 2.1L11 6',
  failed: 'M5.7 5.7l4.6 4.6m0-4.6l-4.6 4.6',
  cancelled: 'M5 8h6',
  skipped: 'M5.2 5.5L7.7 8l-2.5 2.5m3.6-5L11.3 8l-2.5 2.5',
};

export function StatusIcon({ status }: { status: NodeStatus }) {
  return (
    <svg class={`status-icon ${status}`} viewBox="0 0 16 16" aria-hidden="true">
      <circle cx="8" cy="8" r="8" />
      <path d={MARKS[status]} />
    </svg>
  );
}

export function StatusBadge({ status }: { status: NodeStatus }) {
  return (
    <span class={`badge ${status}`}>
      <StatusIcon status={status} />
      {status}
    </span>
  );
}

export function ProgressBar({ total, completed, failed }: Progress) {
  const width = (count: number) => ({ width: `${total > 0 ? (100 * count) / total : 100}%` });
  return (
    <span
      class="bar"
      role="progressbar"
      aria-label="Progress"
      aria-valuenow={completed + failed}
      aria-valuemax={total}
      aria-valuetext={`${formatCount(completed)} of ${formatCount(total)} completed, ${formatCount(failed)} failed`}
    >
      <span class="completed" style={width(completed)} />
      {failed > 0 && <span class="failed" style={width(failed)} />}
    </span>
  );
}
