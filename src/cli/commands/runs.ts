import { formatCount, shortened } from '../../base/text.js';
import { formatDuration } from '../../client/inspection/wording.js';
import { checkListOptions } from '../../client/options.js';
import type { RunStatus } from '../../client/views.js';
import type { RunState } from '../../workflow/state.js';
import { formatTime } from '../run-lines.js';
import { withReader } from '../session.js';
import { print, printable, printJson, styled, styledStatus, table } from '../terminal.js';

interface Flags {
  name?: string;
  state?: RunState;
  key?: string;
  parent?: string;
  before?: string;
  limit: number;
  json?: boolean;
}

const MAX_ERROR_LENGTH = 60;

export function runs({ json, key, parent, ...filter }: Flags): Promise<void> {
  const options = checkListOptions({ ...filter, idempotencyKey: key, parentRunId: parent });
  return withReader(async (client) => {
    const found = await client.list(options);
    if (json) return printJson(found);
    if (found.length === 0) return print(['No runs found.']);
    print(table(['RUN', 'WORKFLOW', 'STATE', 'COMPLETED', 'FAILED', 'CREATED', 'TOOK', 'ERROR'], found.map(rowOf)));
    // Not among the rows, which a script may be reading.
    if (found.length === options.limit) console.error(`For older runs, add --before ${found.at(-1)!.runId}`);
  });
}

function rowOf({ runId, name, state, progress, createdAt, completedAt, error }: RunStatus): string[] {
  return [
    runId,
    printable(name),
    styledStatus(state),
    `${formatCount(progress.completed)}/${formatCount(progress.total)}`,
    progress.failed > 0 ? styled('red', formatCount(progress.failed)) : '0',
    formatTime(createdAt),
    completedAt ? formatDuration(completedAt.getTime() - createdAt.getTime()) : '-',
    printable(shortened(error?.message ?? '', MAX_ERROR_LENGTH)),
  ];
}
