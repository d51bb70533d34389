import type { Transaction } from '../../store/sql.js';
import type { Run } from '../../workflow/state.js';
import type { Client } from '../client.js';
import type { Activity } from '../node-pages.js';
import type { NodeReader } from '../nodes.js';

/** A run as it was at one moment. The dashboard and the command line build all that they show from this. */
export interface Inspection {
  snapshot: Transaction;
  run: Run;
  activity: Activity;
  nodes: NodeReader;
}

/** @param runId As it was typed. */
export function inspectRun<Result>(
  client: Client,
  runId: string,
  read: (inspection: Inspection) => Promise<Result>,
): Promise<Result> {
  return client.inspect(client.handle(runId).runId, (nodes) => {
    const { snapshot, run, activity } = nodes;
    return read({ snapshot, run, activity, nodes });
  });
}
