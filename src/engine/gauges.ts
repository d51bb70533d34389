import type { Gauges } from '../base/telemetry.js';
import type { Client } from '../client/client.js';
import { readQueues } from '../client/queues.js';
import { countRunningRuns } from '../store/queries/runs.js';

export async function readGauges(client: Client): Promise<Gauges> {
  const [queues, runningRuns] = await Promise.all([readQueues(client), countRunningRuns(client.database)]);
  return { queues, runningRuns };
}
