import { countFailedByPart } from '../../store/queries/inspection.js';
import { nodesKeyOf } from '../../store/queries/keys.js';
import type { Sql } from '../../store/sql.js';
import { endOf, type Span } from '../../workflow/children.js';
import type { OpenedStep } from '../../workflow/state.js';
import { readUnsettled, runningIndexes } from '../node-pages.js';
import type { Inspection } from './inspection.js';

/** A fan-out's children in a few hundred cells, whatever its width. */
export interface ChildMap {
  cellSize: number;
  cells: Cell[];
  /** Too many have failed to count them all, so each cell's failures are judged from its first ones. */
  estimated: boolean;
}

/** Those of its children that are in none of these counts have completed. */
export interface Cell extends Span {
  failed: number;
  running: number;
  /** Pending or, once the fan-out has stopped, cancelled. */
  waiting: number;
}

const MAX_CELLS = 500;
const MAX_COUNTED_FAILURES = 20_000;

export async function readChildMap({ snapshot, activity }: Inspection, step: OpenedStep): Promise<ChildMap> {
  const { width } = step.tally;
  const cellSize = roundUp(width / MAX_CELLS);
  const [unsettled, { counts, estimated }] = await Promise.all([
    readUnsettled(snapshot, step, activity),
    countFailed(snapshot, step, cellSize),
  ]);
  const cells = counts.map((failed, position): Cell => {
    const first = position * cellSize;
    return { first, count: Math.min(cellSize, width - first), failed, running: 0, waiting: 0 };
  });
  for (const span of unsettled) {
    for (const cell of cells.slice(Math.floor(span.first / cellSize), Math.ceil(endOf(span) / cellSize))) {
      cell.waiting += Math.min(endOf(span), endOf(cell)) - Math.max(span.first, cell.first);
    }
  }
  for (const index of runningIndexes(step, activity).keys()) cells[Math.floor(index / cellSize)]!.running++;
  for (const cell of cells) {
    // An estimate can overshoot, and a job can be in the backlog after an earlier attempt has settled it.
    const open = Math.min(cell.waiting, cell.count);
    cell.failed = Math.min(cell.failed, cell.count - open);
    cell.running = Math.min(cell.running, open);
    cell.waiting = open - cell.running;
  }
  return { cellSize, cells, estimated };
}

/** The failed children in each stretch of `size` indexes. */
export async function countFailed(sql: Sql, step: OpenedStep, size: number) {
  const { width, failed } = step.tally;
  const counts = Array<number>(Math.ceil(width / size)).fill(0);
  const limit = failed > MAX_COUNTED_FAILURES ? Math.ceil(MAX_COUNTED_FAILURES / counts.length) : size;
  const parts = failed > 0 ? await countFailedByPart(sql, nodesKeyOf(step), { width, size, limit }) : [];
  for (const { first, count, last } of parts) {
    const scale = count < limit ? 1 : Math.min(size, width - first) / (last - first + 1);
    counts[first / size] = Math.round(count * scale);
  }
  return { counts, estimated: limit < size && parts.some(({ count }) => count === limit) };
}

/** The next of 1, 2, 5, 10, 20 and so on, so that cells start at round numbers. */
function roundUp(size: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(size, 1)));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= size)!;
}
