import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { formatCount } from '../../../base/text.js';
import type { ChildCounts, StepReport } from '../../../client/inspection/run-report.js';
import { formatDuration, formatPace, formatPercent } from '../../../client/inspection/wording.js';
import { toQuery } from '../address.js';
import { ProgressBar, StatusIcon } from '../components/status.js';
import type { Wire } from '../server.js';
import { type Box, layOut } from './layout.js';
import { hasChildren, type Scene } from './scene.js';

/** As in graph.css. */
const PADDING = 24;

export function Graph({ scene }: { scene: Scene }) {
  const { runId, steps } = scene.report;
  const { width, height, boxes, edges } = useMemo(() => layOut(steps), [runId]);
  const frame = useRef<HTMLElement>(null);
  // A graph larger than its frame opens where the run stands.
  useLayoutEffect(() => {
    const { clientWidth, clientHeight } = frame.current!;
    const box = boxes[steps.findIndex(({ status }) => status === 'failed' || status === 'running')];
    if (!box) return;
    frame.current!.scrollTo(box.x + (box.width - clientWidth) / 2 + PADDING, box.y + (box.height - clientHeight) / 2);
  }, [runId]);
  return (
    <section class="card graph" aria-label="Steps" ref={frame}>
      <div style={{ width: `${width}px`, height: `${height}px` }}>
        <svg class="edges" width={width} height={height} aria-hidden="true">
          {edges.map(({ to, path }) => (
            <path d={path} class={steps[to]!.condition === 'on_success' ? '' : 'conditional'} />
          ))}
        </svg>
        {steps.map((step, position) => (
          <Step key={step.nodeName} step={step} box={boxes[position]!} scene={scene} />
        ))}
      </div>
    </section>
  );
}

function Step({ step, box, scene: { address, fanOut } }: { step: Wire<StepReport>; box: Box; scene: Scene }) {
  const { nodeName, status, children, elapsedMs, condition } = step;
  // A first click on another fan-out shows its children.
  const to =
    hasChildren(step) && step !== fanOut ? { run: address.run, step: nodeName } : { ...address, node: nodeName };
  const took = status !== 'pending' && elapsedMs !== undefined && formatDuration(elapsedMs);
  return (
    <a
      class={`step ${status} ${step.kind === 'fanOut' ? 'fan-out' : ''}`}
      href={toQuery(to)}
      title={nodeName}
      aria-current={step === fanOut}
      style={{ left: `${box.x}px`, top: `${box.y}px`, width: `${box.width}px`, height: `${box.height}px` }}
    >
      {condition !== 'on_success' && <span class="condition">{condition.replace('_', ' ')}</span>}
      <span class="line">
        <StatusIcon status={status} />
        <strong class="clipped">{nodeName}</strong>
        {children && <span class="end">{formatPercent(children)}</span>}
      </span>
      <small class="clipped">{[status, (children && formatPace(children)) || took].filter(Boolean).join(' · ')}</small>
      {step.kind === 'fanOut' && <Tally counts={children} />}
    </a>
  );
}

function Tally({ counts }: { counts?: ChildCounts }) {
  return (
    <>
      <ProgressBar {...(counts ?? { total: 1, completed: 0, failed: 0 })} />
      <small class="line">
        {counts ? `${formatCount(counts.completed)} of ${formatCount(counts.total)}` : 'No children yet'}
        {counts?.failed ? <span class="end error">{formatCount(counts.failed)} failed</span> : null}
      </small>
    </>
  );
}
