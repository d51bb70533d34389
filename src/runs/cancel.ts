import type { Changes } from './changes.js';

/** Advancing the run does the rest: it stops the steps, tells the workers, and passes this down to child runs. */
export async function cancelRun(changes: Changes, runId: string): Promise<void> {
  const run = await changes.lockRun(runId);
  if (run.state !== 'running') return;
  run.cancels++;
  changes.stir(run);
}
