import { Roster } from '../../runs/roster.js';
import { readRoster } from '../../store/queries/workers.js';
import type { Transaction } from '../../store/sql.js';
import type { Run } from '../../workflow/state.js';
import type { Client } from '../client.js';
import type { Activity } from '../node-pages.js';
import { NodeReader, readActivity } from '../nodes.js';

/** A run as it was at one moment. The dashboard and the command line build all that they show from this. */
export interface Inspection {
  snapshot: Transaction;
  run: Run;
  activity: Activity;
  nodes: NodeReader;
}

export function inspectRun<Result>(
  client: Client,
  runId: string,
  read: (inspection: Inspection) => Promise<Result>,
): Promise<Result> {
  return client.database.snapshot(async (snapshot) => {
    const [run, workers] = await Promise.all([
      client.readRun(client.handle(runId).runId, snapshot),
      readRoster(snapshot),
    ]);
    const activity = await readActivity(snapshot, run);
    const nodes = new NodeReader(snapshot, run, new Roster(workers, () => undefined), activity);
    return read({ snapshot, run, activity, nodes });
  });
}
