import { formatCount, shortened } from '../../base/text.js';
import { type Failures, readFailures } from '../../client/inspection/failures.js';
import { inspectRun } from '../../client/inspection/inspection.js';
import { type NodeReport, readNodeReport } from '../../client/inspection/node-report.js';
import { readRunReport, type RunReport } from '../../client/inspection/run-report.js';
import { formatError } from '../../client/inspection/wording.js';
import { failureLines, formatTime, headline, MAX_MESSAGE_LENGTH, stepLines } from '../run-lines.js';
import { withReader } from '../session.js';
import {
  columns,
  indented,
  print,
  printable,
  printableLines,
  printJson,
  section,
  styled,
  styledStatus,
} from '../terminal.js';

export function show(runId: string, nodeName: string | undefined, { json }: { json?: boolean }): Promise<void> {
  return withReader(async (client) => {
    if (nodeName !== undefined) {
      const node = await inspectRun(client, runId, (inspection) => readNodeReport(inspection, nodeName));
      return json ? printJson(node) : print(nodeLines(node));
    }
    const [report, failures] = await inspectRun(client, runId, (inspection) =>
      Promise.all([readRunReport(inspection), readFailures(inspection)]),
    );
    return json ? printJson({ ...report, failures }) : print(runLines(report, failures));
  });
}

function runLines(report: RunReport, failures: Failures): string[] {
  const { runId, parentRunId, createdAt, completedAt, retries, retryable, steps, error } = report;
  const sample = failures.groups[0]?.samples[0]?.nodeName;
  const next = facts({
    'See one:': sample && `flexiq show ${runId} '${sample.replaceAll("'", "'\\''")}'`,
    'Resume:': retryable ? `flexiq retry ${runId}` : undefined,
  });
  const about = facts({
    Run: runId,
    Parent: parentRunId,
    Created: createdAt,
    Ended: completedAt,
    Retries: retries,
    Cause: error && shortened(`${error.nodeName}: ${error.message}`, MAX_MESSAGE_LENGTH),
  });
  return [
    headline(report),
    ...indented(about),
    ...section('Steps', stepLines(steps)),
    ...failureLines(failures),
    ...(next.length > 0 ? ['', ...next] : []),
  ];
}

function nodeLines(node: NodeReport): string[] {
  const { error, args = [], result } = node;
  const about = facts({
    Queue: node.queue,
    Attempts: node.attempts,
    Children: node.fanOutCount,
    'Child run': node.childRunId,
    Started: node.startedAt,
    Ended: node.completedAt,
    Waiting: node.waitingReason,
  });
  return [
    `${styled('bold', printable(node.nodeName))} ${styledStatus(node.status)}`,
    ...indented(about),
    ...args.flatMap(({ source, preview }) => section(printable(source), printableLines(preview))),
    ...(result === undefined ? [] : section('Result', printableLines(result))),
    ...(error ? section('Error', printableLines(formatError(error))) : []),
  ];
}

/** Those that have something to say. */
function facts(values: Record<string, string | number | Date | undefined>): string[] {
  const text = (value: string | number | Date) =>
    typeof value === 'string' ? printable(value) : typeof value === 'number' ? formatCount(value) : formatTime(value);
  return columns(
    Object.entries(values).flatMap(([label, value]) => (value ? [[styled('dim', label), text(value)]] : [])),
  );
}
