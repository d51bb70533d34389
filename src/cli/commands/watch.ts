import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../base/errors.js';
import type { Client } from '../../client/client.js';
import { readFailures } from '../../client/inspection/failures.js';
import { inspectRun } from '../../client/inspection/inspection.js';
import { readRunReport, type RunReport } from '../../client/inspection/run-report.js';
import { displayFor } from '../displays.js';
import { EXIT_CODES } from '../exit-codes.js';
import { failureLines } from '../run-lines.js';
import { withReader } from '../session.js';
import { print } from '../terminal.js';

const POLL_MS = 500;
/** A long run is worth watching through a restart of the database. */
const PATIENCE_MS = 60_000;

export function watch(runId: string, flags: { json?: boolean }): Promise<void> {
  return withReader((client) => follow(client, runId, flags));
}

export async function follow(client: Client, runId: string, flags: { json?: boolean }): Promise<void> {
  let display = displayFor(flags);
  // The warning has moved the cursor, so the display starts anew below it.
  const onOutage = () => {
    console.error('warning: PostgreSQL is unavailable. Trying again.');
    display = displayFor(flags);
  };
  let report = await readPatiently(client, runId, onOutage);
  display(report);
  while (report.state === 'running') {
    await sleep(POLL_MS);
    report = await readPatiently(client, runId, onOutage);
    display(report);
  }
  process.exitCode = EXIT_CODES[report.state];
  const failures = flags.json ? [] : failureLines(await inspectRun(client, runId, readFailures));
  if (failures.length > 0) print(failures);
}

async function readPatiently(client: Client, runId: string, onOutage: () => void): Promise<RunReport> {
  const deadline = performance.now() + PATIENCE_MS;
  for (let tries = 1; ; tries++) {
    try {
      return await inspectRun(client, runId, readRunReport);
    } catch (error) {
      if (!hasCode(error, 'DATABASE_UNAVAILABLE') || performance.now() > deadline) throw error;
      if (tries === 1) onOutage();
      await sleep(POLL_MS);
    }
  }
}
