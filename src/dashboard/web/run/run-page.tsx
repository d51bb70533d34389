import { useEffect, useState } from 'preact/hooks';
import type { RunReport } from '../../../client/inspection/run-report.js';
import { formatDuration } from '../../../client/inspection/wording.js';
import { type Address, toQuery, useTitle } from '../address.js';
import { Facts, shortId, Time } from '../components/facts.js';
import { Loaded, Warning } from '../components/notices.js';
import { StatusBadge } from '../components/status.js';
import { useReading, type Wire } from '../server.js';
import { Actions } from './actions.js';
import { ChildList } from './child-list.js';
import { ChildMapCard } from './child-map.js';
import { FailureCard } from './failures.js';
import { Graph } from './graph.js';
import { NodeDrawer } from './node-drawer.js';
import { chosenFanOut, pollingOf } from './scene.js';

export function RunPage({ address }: { address: Address }) {
  // A run that has ended is still read now and then, since someone else may retry it.
  const [ended, setEnded] = useState(false);
  const reading = useReading('run', { run: address.run }, { everyMs: ended ? 5_000 : 1_000 });
  const { data } = reading;
  useEffect(() => setEnded(data !== undefined && data.state !== 'running'), [data?.state]);
  useTitle(data ? `${data.name} (${data.state})` : 'Run');
  return (
    <Loaded reading={reading} what="the run">
      {(report) => <Run report={report} address={address} onChanged={reading.reload} />}
    </Loaded>
  );
}

function Run({ report, address, onChanged }: { report: Wire<RunReport>; address: Address; onChanged: () => void }) {
  const scene = { report, address, polling: pollingOf(report), fanOut: chosenFanOut(report, address) };
  const { fanOut } = scene;
  const reasons = new Set(report.steps.flatMap(({ waitingReason }) => waitingReason ?? []));
  return (
    <>
      <Heading report={report} onChanged={onChanged} />
      {report.error && (
        <p class="cause failed">
          <a href={toQuery({ ...address, node: report.error.nodeName })}>{report.error.nodeName}</a> failed:{' '}
          {report.error.message}
        </p>
      )}
      {[...reasons].map((reason) => (
        <Warning key={reason}>
          {reason} <a href={toQuery({ view: 'queues' })}>See the queues</a>
        </Warning>
      ))}
      <Graph scene={scene} />
      <div class="side-by-side">
        <FailureCard scene={scene} />
        {fanOut && <ChildMapCard key={fanOut.nodeName} scene={scene} fanOut={fanOut} />}
      </div>
      {fanOut && <ChildList scene={scene} fanOut={fanOut} />}
      {address.node && <NodeDrawer scene={scene} nodeName={address.node} />}
    </>
  );
}

function Heading({ report, onChanged }: { report: Wire<RunReport>; onChanged: () => void }) {
  const { runId, name, state, parentRunId, rootRunId, createdAt, completedAt, elapsedMs, retries } = report;
  const linkTo = (run: string) => <a href={toQuery({ run })}>{shortId(run)}</a>;
  return (
    <header class="run-heading">
      <div class="title">
        <h1>{name}</h1>
        <StatusBadge status={state} />
        {report.cancelling && <span class="muted">being cancelled</span>}
        <Actions report={report} onChanged={onChanged} />
      </div>
      <Facts
        of={{
          Run: <code class="whole">{runId}</code>,
          'Child of': parentRunId && linkTo(parentRunId),
          'Top-level run': parentRunId && parentRunId !== rootRunId && linkTo(rootRunId),
          Created: <Time at={createdAt} />,
          Ended: completedAt && <Time at={completedAt} />,
          Duration: formatDuration(elapsedMs),
          Retries: retries,
        }}
      />
    </header>
  );
}
