import { inspectRun } from '../../client/inspection/inspection.js';
import { readRunReport } from '../../client/inspection/run-report.js';
import { withWriter } from '../session.js';
import { print, printJson } from '../terminal.js';
import { follow } from './watch.js';

export function retry(runId: string, flags: { watch?: boolean; json?: boolean }): Promise<void> {
  return withWriter(async (client) => {
    const handle = client.handle(runId);
    const { retryable } = await inspectRun(client, runId, readRunReport);
    await handle.retry();
    const outcome = retryable ? `Retrying run ${handle.runId}.` : `Run ${handle.runId} has nothing to retry.`;
    if (!flags.json) print([outcome]);
    if (flags.watch) await follow(client, runId, flags);
    else if (flags.json) printJson(await handle.status());
  });
}
