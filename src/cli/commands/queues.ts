import { formatCount, pluralize } from '../../base/text.js';
import { formatDuration } from '../../client/inspection/wording.js';
import { type QueueOverview, readQueues } from '../../client/queues.js';
import { withReader } from '../session.js';
import { print, printable, printJson, styled, table } from '../terminal.js';

export function queues({ json }: { json?: boolean }): Promise<void> {
  return withReader(async (client) => {
    const found = await readQueues(client);
    if (json) return printJson(found);
    if (found.length === 0) return print(['No queues yet: no worker has connected, and no job waits.']);
    const warnings = found
      .flatMap(({ unserved }) => unserved)
      .map(({ task, waiting, reason }) => `${pluralize(waiting, 'job')} of ${task} cannot start. ${reason}`)
      .map((warning) => styled('yellow', printable(warning)));
    print(table(['QUEUE', 'WAITING', 'RUNNING', 'OLDEST WAIT', 'WORKERS', 'SLOTS'], found.map(rowOf)));
    if (warnings.length > 0) print(['', ...warnings]);
  });
}

function rowOf({ name, waiting, running, oldestWaitMs, workers, slots }: QueueOverview): string[] {
  const oldest = waiting > 0 ? formatDuration(oldestWaitMs) : '-';
  return [
    printable(name),
    formatCount(waiting),
    formatCount(running),
    oldest,
    ...[workers.length, slots].map(formatCount),
  ];
}
