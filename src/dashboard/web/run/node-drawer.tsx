import { formatCount } from '../../../base/text.js';
import type { NodeReport } from '../../../client/inspection/node-report.js';
import { formatError } from '../../../client/inspection/wording.js';
import { go, toQuery } from '../address.js';
import { Dialog } from '../components/dialog.js';
import { Facts, shortId, Time, timeBetween } from '../components/facts.js';
import { Loaded, Warning } from '../components/notices.js';
import { StatusBadge } from '../components/status.js';
import { useReading, type Wire } from '../server.js';
import type { Scene } from './scene.js';

export function NodeDrawer({ scene, nodeName }: { scene: Scene; nodeName: string }) {
  const reading = useReading('node', { run: scene.report.runId, node: nodeName }, scene.polling);
  const close = () => go({ ...scene.address, node: undefined });
  return (
    <Dialog kind="drawer" label={nodeName} onClose={close}>
      <header class="title">
        <h2>{nodeName}</h2>
        {reading.data && <StatusBadge status={reading.data.status} />}
        <button onClick={close}>Close</button>
      </header>
      <Loaded reading={reading} what="the node">
        {(node) => <Details node={node} scene={scene} />}
      </Loaded>
    </Dialog>
  );
}

function Details({ node, scene }: { node: Wire<NodeReport>; scene: Scene }) {
  const { status, error, args, result, childRunId, startedAt, completedAt } = node;
  const { task, workflow } = scene.report.steps.find(({ nodeName }) => nodeName === node.step)!;
  return (
    <>
      {node.waitingReason && <Warning>{node.waitingReason}</Warning>}
      <Facts
        of={{
          Task: task && <code>{task}</code>,
          Workflow: workflow,
          Queue: node.queue,
          Priority: node.priority,
          Attempts: node.attempts,
          Children: node.fanOutCount !== undefined && formatCount(node.fanOutCount),
          Progress: status === 'running' && node.progress > 0 && `${Math.floor(node.progress * 100)}%`,
          Started: startedAt && <Time at={startedAt} />,
          Duration: startedAt && status !== 'pending' && timeBetween(startedAt, completedAt),
          'Child run': childRunId && <a href={toQuery({ run: childRunId })}>Open run {shortId(childRunId)}</a>,
        }}
      />
      {error && (
        <Value title={status === 'failed' ? 'Error' : 'Error of the last attempt'} text={formatError(error)} failed />
      )}
      {args?.map(({ source, preview }) => (
        <Value title={source} text={preview} />
      ))}
      {!args?.length && <p class="muted">{args ? 'It takes no arguments.' : 'It has not been given arguments.'}</p>}
      {result !== undefined && <Value title="Result" text={result} />}
    </>
  );
}

function Value({ title, text, failed }: { title: string; text: string; failed?: boolean }) {
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      <pre class={failed ? 'failed' : ''} tabIndex={0}>
        {text}
      </pre>
    </section>
  );
}
