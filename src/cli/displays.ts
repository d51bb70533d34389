import type { RunReport } from '../client/inspection/run-report.js';
import { formatTime, headline, stepLines, stepSummary } from './run-lines.js';
import { indented, print, printable, printJson } from './terminal.js';

/** Shows each reading of a run that is being watched. */
export type Display = (report: RunReport) => void;

/** A log is kept short: progress alone earns a line no more often than this. */
const LOG_INTERVAL_MS = 5_000;

const WRAP_OFF = '\x1b[?7l';
const WRAP_ON = '\x1b[?7h';
const CLEAR_BELOW = '\x1b[J';
const linesUp = (count: number) => (count > 0 ? `\x1b[${count}F` : '');

export function displayFor({ json }: { json?: boolean }): Display {
  if (json) return jsonLines();
  return process.stdout.isTTY && process.env.TERM !== 'dumb' ? liveBars() : plainLines();
}

/** Draws over its last frame, so a frame must fit the screen, and no line of it may wrap. */
function liveBars(): Display {
  let drawn = 0;
  return (report) => {
    const room = Math.max((process.stdout.rows || Infinity) - 3, 1);
    const firstOpen = report.steps.findIndex(({ status }) => status !== 'completed' && status !== 'skipped');
    const from = Math.max(Math.min(firstOpen, report.steps.length - room), 0);
    const lines = [headline(report), ...indented(stepLines(report.steps.slice(from, from + room)))];
    process.stdout.write(`${linesUp(drawn)}${CLEAR_BELOW}${WRAP_OFF}${lines.join('\n')}${WRAP_ON}\n`);
    drawn = lines.length;
  };
}

function plainLines(): Display {
  const logged = new Map<string, { status: string; summary: string; at: number }>();
  let first = true;
  return (report) => {
    const log = (text: string) => print([`${formatTime(new Date())}  ${text}`.trimEnd()]);
    if (first && report.state === 'running') log(headline(report));
    first = false;
    for (const step of report.steps) {
      const next = { status: step.status + (step.waitingReason ?? ''), summary: stepSummary(step), at: Date.now() };
      const last = logged.get(step.nodeName) ?? { status: 'pending', summary: '', at: 0 };
      const due = next.summary !== last.summary && next.at - last.at >= LOG_INTERVAL_MS;
      if (next.status === last.status && !due) continue;
      logged.set(step.nodeName, next);
      log(`${printable(step.nodeName)} ${step.status}  ${next.summary}`);
    }
    if (report.state !== 'running') log(headline(report));
  };
}

function jsonLines(): Display {
  let last: string | undefined;
  return (report) => {
    const standing = JSON.stringify([report.state, report.progress, report.steps.map(({ status }) => status)]);
    if (standing !== last) printJson(report, 0);
    last = standing;
  };
}
