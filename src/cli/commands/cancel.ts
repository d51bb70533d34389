import type { RunStatus } from '../../client/views.js';
import { withWriter } from '../session.js';
import { print, printJson } from '../terminal.js';

export function cancel(runId: string, { json }: { json?: boolean }): Promise<void> {
  return withWriter(async (client) => {
    const handle = client.handle(runId);
    const before = await handle.status();
    await handle.cancel();
    const after = await handle.status();
    return json ? printJson(after) : print([outcomeOf(before, after)]);
  });
}

function outcomeOf(before: RunStatus, { runId, state }: RunStatus): string {
  if (state === 'running') {
    return `Cancelling run ${runId}. It ends once its "always" steps have; cancel it again to stop those too.`;
  }
  if (before.state === 'running' && state === 'cancelled') return `Cancelled run ${runId}.`;
  return `Run ${runId} had already ended as ${state}. Nothing was cancelled.`;
}
