import * as v from 'valibot';
import { checkOptions, optionsOf, quote } from '../base/check.js';
import { FlexiqError } from '../base/errors.js';
import { integer, oneOf } from '../base/rules.js';
import type { Client } from '../client/client.js';
import { readChildMap } from '../client/inspection/child-map.js';
import { readChildPage } from '../client/inspection/child-page.js';
import { readFailures } from '../client/inspection/failures.js';
import { type Inspection, inspectRun } from '../client/inspection/inspection.js';
import { readNodeReport } from '../client/inspection/node-report.js';
import { readRunReport } from '../client/inspection/run-report.js';
import { findStep } from '../client/node-names.js';
import { checkListOptions } from '../client/options.js';
import { readQueues } from '../client/queues.js';
import { readWorkflowNames } from '../store/queries/inspection.js';
import { NODE_STATUSES, type OpenedStep, openedStep } from '../workflow/state.js';

export type Endpoint<Result = unknown> = (client: Client, query: object) => Promise<Result>;

const PAGE_SIZE = 25;
const MAX_NAMES = 500;

const text = v.string('some text');

/** What the pages read, by the value of `?data=`. */
export const READS = {
  runs: async (client, query) => {
    const runs = await client.list(checkListOptions({ ...query, limit: PAGE_SIZE + 1 }));
    return { runs: runs.slice(0, PAGE_SIZE), hasOlder: runs.length > PAGE_SIZE };
  },
  names: (client) => client.database.snapshot((snapshot) => readWorkflowNames(snapshot, MAX_NAMES)),
  queues: readQueues,
  run: ofRun({}, readRunReport),
  failures: ofRun({}, readFailures),
  node: ofRun({ node: text }, (inspection, { node }) => readNodeReport(inspection, node)),
  map: ofRun({ step: text }, (inspection, { step }) => readChildMap(inspection, fanOutOf(inspection, step))),
  children: ofRun(
    { step: text, status: v.optional(oneOf(NODE_STATUSES)), from: v.optional(integer(0), 0) },
    (inspection, { step, status, from }) =>
      readChildPage(inspection, fanOutOf(inspection, step), { status, from, limit: PAGE_SIZE }),
  ),
} satisfies Record<string, Endpoint>;

/** What the pages change, by the value of `?action=`. */
export const ACTIONS = {
  retry: (client, query) => client.handle(parse({ run: text }, query).run).retry(),
  cancel: (client, query) => client.handle(parse({ run: text }, query).run).cancel(),
} satisfies Record<string, Endpoint>;

function ofRun<Entries extends v.ObjectEntries, Result>(
  entries: Entries,
  read: (inspection: Inspection, parameters: v.InferOutput<v.ObjectSchema<Entries, undefined>>) => Promise<Result>,
): Endpoint<Result> {
  return (client, { run, ...rest }: { run?: string }) => {
    const parameters = parse(entries, rest);
    return inspectRun(client, parse({ run: text }, { run }).run, (inspection) => read(inspection, parameters));
  };
}

function parse<Entries extends v.ObjectEntries>(entries: Entries, query: object) {
  return checkOptions(optionsOf(entries), query, 'in the address');
}

function fanOutOf({ run }: Inspection, name: string): OpenedStep {
  const step = openedStep(run, findStep(run, name).position);
  if (step?.tally.items) return step;
  throw new FlexiqError('NODE_NOT_FOUND', `Step ${quote(name)} has no children: it is not a fan-out that has started.`);
}
