import { useLayoutEffect, useRef } from 'preact/hooks';
import { formatCount } from '../../../base/text.js';
import type { ChildPage } from '../../../client/inspection/child-page.js';
import { type Address, go, toQuery } from '../address.js';
import { timeBetween } from '../components/facts.js';
import { Jump } from '../components/jump.js';
import { Empty, Loaded } from '../components/notices.js';
import { StatusBadge } from '../components/status.js';
import { Pager, Tabs } from '../components/tabs.js';
import { useReading, type Wire } from '../server.js';
import type { FanOut, Scene } from './scene.js';

const FILTERS = ['all', 'completed', 'failed', 'pending', 'cancelled', 'running'] as const;

export function ChildList({ scene: { address, polling }, fanOut }: { scene: Scene; fanOut: FanOut }) {
  const { nodeName: step, children: counts } = fanOut;
  const { run, from, status = fanOut.status !== 'running' && counts.failed > 0 ? 'failed' : 'all' } = address;
  const reading = useReading('children', { run, step, status: status === 'all' ? undefined : status, from }, polling);
  const card = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (from) card.current!.scrollIntoView();
  }, [from]);
  const countOf = (filter: (typeof FILTERS)[number]) => counts[filter === 'all' ? 'total' : filter];
  const tabs = FILTERS.filter((one) => countOf(one) > 0 || one === status).map((one) => ({
    label: (
      <>
        {one} <small>{formatCount(countOf(one))}</small>
      </>
    ),
    to: { run, step, status: one },
    current: one === status,
  }));
  const open = (index: string) => go({ ...address, node: `${step}[${index.replaceAll(',', '')}]` });
  return (
    <section class={address.status ? 'card children browsing' : 'card children'} aria-label="Children" ref={card}>
      <header class="toolbar">
        <h2 class="clipped">Children of {step}</h2>
        <Tabs label="Status" tabs={tabs} />
        <Jump label="Go to an index" pattern="\d+(,\d{3})*" hint="The index of a child, counted from 0" onJump={open} />
      </header>
      <Loaded reading={reading} what="the children" quiet>
        {({ children, next }) => (
          <>
            {children.length > 0 ? (
              <ChildTable rows={children} address={address} />
            ) : (
              <Empty title="No children match" />
            )}
            <Pager
              links={{
                First: Number(from) > 0 ? { run, step, status, from: '0' } : undefined,
                Next: next ? { run, step, status, from: String(next) } : undefined,
              }}
            />
          </>
        )}
      </Loaded>
    </section>
  );
}

function ChildTable({ rows, address }: { rows: Wire<ChildPage>['children']; address: Address }) {
  return (
    <table>
      <thead>
        <tr>
          <th class="node">Child</th>
          <th class="state">Status</th>
          <th>Item</th>
          <th class="number optional">Attempts</th>
          <th class="number optional">Duration</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(({ nodeName, status, item, error, attempts, childRunId, startedAt, completedAt }) => (
          <tr key={nodeName}>
            <td class="clipped">
              <a class="row-link" href={toQuery({ ...address, node: nodeName })}>
                {nodeName}
              </a>
              {childRunId && (
                <small class="clipped">
                  <a href={toQuery({ run: childRunId })}>Open its run</a>
                </small>
              )}
            </td>
            <td>
              <StatusBadge status={status} />
            </td>
            <td class="clipped">
              <code>{item}</code>
              {error && <small class="clipped error">{error.message}</small>}
            </td>
            <td class="muted number optional">{attempts || '–'}</td>
            <td class="muted number optional">
              {startedAt && status !== 'pending' ? timeBetween(startedAt, completedAt) : '–'}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
