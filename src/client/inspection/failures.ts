import type { NodeError } from '../../base/errors.js';
import { type ErrorHead, readFailedByPart, readRetrying } from '../../store/queries/inspection.js';
import { nodesKeyOf } from '../../store/queries/keys.js';
import type { Sql } from '../../store/sql.js';
import { nodeNameOf } from '../../workflow/children.js';
import { type OpenedStep, openedStep, type RunStep, stepsOf } from '../../workflow/state.js';
import { countFailed } from './child-map.js';
import { parseErrorHead, patternOf } from './error-patterns.js';
import type { Inspection } from './inspection.js';
import { previewItems } from './previews.js';

/** The nodes of one step whose errors differ only in ids, numbers and the like. */
export interface FailureGroup extends Pick<NodeError, 'name' | 'message'> {
  step: string;
  count: number;
  /** They have not failed for good: they wait for another attempt. */
  retrying: boolean;
  /** How `count` was reached: by reading every error, from a sample spread over the step, or from the latest ones. */
  accuracy: 'exact' | 'estimate' | 'at least';
  /** The first few. `message` is that of the first. */
  samples: { nodeName: string; index?: number; item?: string }[];
}

export interface Failures {
  /** Failures for good first, and the largest first. */
  groups: FailureGroup[];
  /** How many smaller groups are left out. */
  omitted: number;
}

type Sighting = Pick<NodeError, 'name' | 'message'> & { index?: number; weight: number };

/** For a whole run. */
const MAX_ERRORS_READ = 4_000;
const MAX_RETRIES_READ = 500;
const ERRORS_PER_PART = 10;
const MAX_GROUPS = 20;
const SAMPLES = 3;

export async function readFailures({ snapshot, run }: Inspection): Promise<Failures> {
  const troubled = stepsOf(run).filter(isTroubled);
  const found = await Promise.all(troubled.map((step) => groupsOfStep(snapshot, step, 1 / troubled.length)));
  const all = found.flat().sort((a, b) => Number(a.retrying) - Number(b.retrying) || b.count - a.count);
  const groups = all.slice(0, MAX_GROUPS);
  await Promise.all(
    groups.map(async ({ step: name, samples }) => {
      const step = openedStep(run, troubled.find(({ planned }) => planned.name === name)!.position);
      const indexes = samples.flatMap(({ index }) => index ?? []);
      const items = step ? await previewItems(snapshot, step, indexes) : [];
      for (const [position, item] of items.entries()) samples[position]!.item = item;
    }),
  );
  return { groups, omitted: all.length - groups.length };
}

function isTroubled({ state: { status, error, tally } }: RunStep): boolean {
  return Boolean(error || tally?.failed || (status === 'running' && tally?.requeued));
}

/** @param share This step's part of what may be read. */
async function groupsOfStep(sql: Sql, planned: RunStep, share: number): Promise<FailureGroup[]> {
  const step = openedStep(planned.run, planned.position);
  // It was refused before it had any job.
  if (!step) return group(planned, [{ ...planned.state.error!, weight: 1 }], { retrying: false, accuracy: 'exact' });
  const groups = await Promise.all([
    groupFailed(sql, step, Math.ceil(MAX_ERRORS_READ * share)),
    groupRetrying(sql, step, Math.ceil(MAX_RETRIES_READ * share)),
  ]);
  return groups.flat();
}

async function groupRetrying(sql: Sql, step: OpenedStep, limit: number): Promise<FailureGroup[]> {
  if (step.state.status !== 'running') return [];
  const { errors, complete } = await readRetrying(sql, nodesKeyOf(step), limit);
  const sightings = errors.map((error) => sightingOf(error, 1));
  return group(step, sightings, { retrying: true, accuracy: complete ? 'exact' : 'at least' });
}

/** Past `limit`, it reads a few errors in each part of the step, and lets them stand for all that failed there. */
async function groupFailed(sql: Sql, step: OpenedStep, limit: number): Promise<FailureGroup[]> {
  const { width, failed } = step.tally;
  if (failed === 0) return [];
  if (failed <= limit) {
    const errors = await readFailedByPart(sql, nodesKeyOf(step), { width, size: width, limit });
    const sightings = errors.map((error) => sightingOf(error, 1));
    return group(step, sightings, { retrying: false, accuracy: 'exact' });
  }
  const size = Math.ceil(width / Math.ceil(limit / ERRORS_PER_PART));
  const [errors, { counts }] = await Promise.all([
    readFailedByPart(sql, nodesKeyOf(step), { width, size, limit: ERRORS_PER_PART }),
    countFailed(sql, step, size),
  ]);
  const scale = failed / counts.reduce((sum, count) => sum + count);
  const weightAt = (index: number) => Math.max(counts[Math.floor(index / size)]! / ERRORS_PER_PART, 1) * scale;
  const sightings = errors.map((error) => sightingOf(error, weightAt(error.index)));
  return group(step, sightings, { retrying: false, accuracy: 'estimate' });
}

function sightingOf({ index, head }: ErrorHead, weight: number): Sighting {
  return { ...parseErrorHead(head), index, weight };
}

function group({ planned }: RunStep, sightings: Sighting[], kind: Pick<FailureGroup, 'retrying' | 'accuracy'>) {
  const groups = new Map<string, FailureGroup>();
  for (const { name, message, index, weight } of sightings) {
    const key = `${name}: ${patternOf(message)}`;
    const found = groups.get(key) ?? { step: planned.name, name, message, count: 0, ...kind, samples: [] };
    groups.set(key, found);
    found.count += weight;
    if (found.samples.length === SAMPLES) continue;
    const isChild = planned.kind === 'fanOut' && index !== undefined;
    found.samples.push(isChild ? { nodeName: nodeNameOf(planned, index), index } : { nodeName: planned.name });
  }
  return [...groups.values()].map((found) => ({ ...found, count: Math.round(found.count) }));
}
