import { Graph, layout } from '@dagrejs/dagre';
import type { StepReport } from '../../../client/inspection/run-report.js';

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Layout {
  width: number;
  height: number;
  /** One for each step. */
  boxes: Box[];
  /** SVG paths, each with the position of the step that it leads to. */
  edges: { to: number; path: string }[];
}

const STEP_SIZE = { width: 176, height: 58 };
const FAN_OUT_SIZE = { width: 280, height: 112 };

/** Left to right. Steps go by their positions, since users' names could be any key at all. */
export function layOut(steps: Pick<StepReport, 'nodeName' | 'kind' | 'after'>[]): Layout {
  const graph = new Graph().setGraph({ rankdir: 'LR', ranker: 'tight-tree', nodesep: 16, ranksep: 44 });
  const positions = new Map(steps.map(({ nodeName }, position) => [nodeName, position]));
  const links = steps.flatMap(({ after }, to) => after.map((name) => ({ from: positions.get(name)!, to })));
  steps.forEach(({ kind }, at) => graph.setNode(String(at), { ...(kind === 'fanOut' ? FAN_OUT_SIZE : STEP_SIZE) }));
  for (const { from, to } of links) graph.setEdge(String(from), String(to), {});
  layout(graph);

  const boxes = steps.map((_, position): Box => {
    const { x, y, width, height } = graph.node(String(position)) as Box;
    return { x: x - width / 2, y: y - height / 2, width, height };
  });
  const edges = links.map(({ from, to }) => {
    const [source, target] = [boxes[from]!, boxes[to]!];
    const { points } = graph.edge(String(from), String(to)) as { points: Point[] };
    const start = { x: source.x + source.width, y: source.y + source.height / 2 };
    const end = { x: target.x, y: target.y + target.height / 2 };
    // Only an edge that passes other steps needs the points that lead it round them.
    return { to, path: curveThrough([start, ...(points.length > 3 ? points.slice(1, -1) : []), end]) };
  });
  const { width, height } = graph.graph() as Box;
  return { width, height, boxes, edges };
}

type Point = Pick<Box, 'x' | 'y'>;

function curveThrough(points: Point[]): string {
  const segments = points.map(({ x, y }, at) => {
    const last = points[at - 1];
    return last ? `C${(last.x + x) / 2} ${last.y} ${(last.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
  });
  return `${segments.join('')}m-5 -4l5 4l-5 4`;
}
