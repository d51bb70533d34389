import { nodesKeyOf } from '../../store/queries/keys.js';
import { findNodeIndexes } from '../../store/queries/nodes.js';
import { endOf, toSpans } from '../../workflow/children.js';
import type { NodeStatus, OpenedStep } from '../../workflow/state.js';
import { selectChildren } from '../node-pages.js';
import type { WorkflowNode } from '../views.js';
import type { Inspection } from './inspection.js';
import { previewItems } from './previews.js';

export interface ChildQuery {
  status?: NodeStatus;
  /** An index rather than an offset, so that the last page of a million costs what the first does. */
  from: number;
  limit: number;
}

export interface ChildPage {
  /** Each with a line that shows its item, and an error without the stack. */
  children: (WorkflowNode & { item: string })[];
  /** The `from` of the next page, if there is one. */
  next?: number;
}

export async function readChildPage(inspection: Inspection, step: OpenedStep, query: ChildQuery): Promise<ChildPage> {
  const found = await findIndexes(inspection, step, { ...query, limit: query.limit + 1 });
  const indexes = found.slice(0, query.limit);
  const [nodes, items] = await Promise.all([
    inspection.nodes.readChildren(step, toSpans(indexes)),
    previewItems(inspection.snapshot, step, indexes),
  ]);
  const children = nodes.map((node, position) => ({
    ...node,
    error: node.error && { ...node.error, stack: undefined },
    item: items[position]!,
  }));
  return { children, next: found[query.limit] };
}

async function findIndexes({ snapshot, activity }: Inspection, step: OpenedStep, { status, from, limit }: ChildQuery) {
  if (status === 'completed' || status === 'failed') {
    const most = Math.min(limit, step.tally[status]);
    return findNodeIndexes(snapshot, nodesKeyOf(step), status, { from, limit: most });
  }
  const { spans } = await selectChildren(snapshot, step, activity, status, { offset: 0, limit: Infinity });
  const indexes: number[] = [];
  for (const span of spans) {
    for (let index = Math.max(span.first, from); index < endOf(span) && indexes.length < limit;) indexes.push(index++);
  }
  return indexes;
}
