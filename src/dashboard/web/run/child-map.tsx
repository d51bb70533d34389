import { useState } from 'preact/hooks';
import { formatCount, pluralize } from '../../../base/text.js';
import type { Cell, ChildMap } from '../../../client/inspection/child-map.js';
import { type Address, toQuery } from '../address.js';
import { Loaded } from '../components/notices.js';
import { useReading } from '../server.js';
import type { FanOut, Scene } from './scene.js';

interface Props {
  scene: Scene;
  fanOut: FanOut;
}

/** The least of its cell that a failure colours, so that one in thousands is seen. */
const MIN_FAILED_SHARE = 0.3;

export function ChildMapCard({ scene, fanOut }: Props) {
  const reading = useReading('map', { run: scene.report.runId, step: fanOut.nodeName }, scene.polling);
  const cellSize = reading.data?.cellSize;
  return (
    <section class="card child-map" aria-label="Map of the children">
      <header>
        <h2 class="clipped">Map of {fanOut.nodeName}</h2>
        {cellSize && <small>each cell is {pluralize(cellSize, 'child', 'children')}</small>}
      </header>
      <Loaded reading={reading} what="the map" quiet>
        {(map) => <Cells map={map} scene={scene} fanOut={fanOut} />}
      </Loaded>
    </section>
  );
}

function Cells({ map, scene: { address }, fanOut }: Props & { map: ChildMap }) {
  // The map is one stop for the Tab key, and the arrow keys move within it.
  const [focused, setFocused] = useState(0);
  const [pointed, setPointed] = useState<number>();
  const waiting = fanOut.status === 'running' ? 'pending' : 'cancelled';
  const describe = (cell: Cell) => describeCell(cell, waiting, map.estimated);
  return (
    <>
      <div class={`cells waiting-${waiting}`} onKeyDown={moveFocus} onMouseLeave={() => setPointed(undefined)}>
        {map.cells.map((cell, position) => (
          <a
            href={toQuery(targetOf(cell, fanOut, address))}
            class={cell.running > 0 ? 'busy' : ''}
            style={sharesOf(cell)}
            aria-label={describe(cell)}
            tabIndex={position === focused ? 0 : -1}
            onMouseEnter={() => setPointed(position)}
            onFocus={() => [setFocused, setPointed].forEach((set) => set(position))}
          />
        ))}
      </div>
      <ul class="legend">
        {(['completed', 'failed', waiting, 'running'] as const)
          .filter((status) => fanOut.children[status] > 0)
          .map((status) => (
            <li class={status}>
              {formatCount(fanOut.children[status])} {status}
            </li>
          ))}
      </ul>
      <small class="note">
        {map.cells[pointed ?? -1] ? describe(map.cells[pointed!]!) : 'Choose a cell to see its children.'}
      </small>
    </>
  );
}

function sharesOf({ count, failed, running, waiting }: Cell) {
  const red = failed > 0 ? MIN_FAILED_SHARE + ((1 - MIN_FAILED_SHARE) * failed) / count : 0;
  const green = (count - failed - running - waiting) / Math.max(count - failed, 1);
  return { '--failed-to': `${100 * red}%`, '--completed-to': `${100 * (red + green * (1 - red))}%` };
}

function targetOf({ first, count, failed }: Cell, { nodeName: step }: FanOut, address: Address): Address {
  if (count === 1) return { ...address, node: `${step}[${first}]` };
  return { run: address.run, step, status: failed > 0 ? 'failed' : 'all', from: String(first) };
}

function describeCell({ first, count, failed, running, waiting }: Cell, waitingStatus: string, estimated: boolean) {
  const counts = { completed: count - failed - running - waiting, failed, running, [waitingStatus]: waiting };
  const present = Object.entries(counts).filter(([, some]) => some > 0);
  if (count === 1) return `Child ${formatCount(first)}: ${present[0]![0]}`;
  const parts = present.map(([status, some]) => `${formatCount(some)} ${status}`).join(', ');
  return `Children ${formatCount(first)} to ${formatCount(first + count - 1)}: ${estimated && failed ? 'about ' : ''}${parts}`;
}

function moveFocus(event: KeyboardEvent): void {
  const grid = event.currentTarget as HTMLElement;
  const cells = Array.from(grid.children) as HTMLElement[];
  const at = cells.indexOf(event.target as HTMLElement);
  const row = getComputedStyle(grid).gridTemplateColumns.split(' ').length;
  const moves = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - row, ArrowDown: at + row };
  const to = ({ ...moves, Home: 0, End: cells.length - 1 } as Record<string, number>)[event.key];
  if (to === undefined || event.altKey) return;
  event.preventDefault();
  cells[to]?.focus();
}
